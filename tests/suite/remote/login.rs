//! `mcp-bind login` and `logout`, and the login that `mcp-trust add` starts.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::provider::{Prompted, Provider, browse, fields};
use super::server::stateless;
use super::site::Site;
use super::{echo, undelivered};
use crate::support::{Client, World, assert_has, assert_lacks, eventually, text_of};

const LOGIN: [&str; 3] = ["mcp-bind", "login", "tides"];

#[test]
fn adding_a_url_notices_the_login_and_ends_with_a_working_server() {
    let (provider, world) = (Provider::start(), World::new());
    let url = provider.site.mcp();
    world.log_in_with(&["mcp-trust", "add", "tides", "--url", &url, "--yes", "--read", "*"], 0);
    world.call("tides", "echo", json!({"text": "hello"})).ok().prints("hello");

    assert_eq!(provider.state().asked["resource"], url);
    assert_eq!(fields(&provider.posted_to("/token")[0].body)["resource"], url);
    assert_eq!(provider.state().asked["scope"], "read");
    assert_lacks(&(world.read(&world.config) + &world.read(&world.lock)), "access-token");
    let stored = world.data.join("secrets/tides-login.oauth");
    assert_eq!(fs::metadata(stored).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_login_command_that_a_failed_add_names_works() {
    let (provider, world) = (Provider::start(), World::new());
    let url = provider.site.mcp();
    let add = ["mcp-trust", "add", "tides", "--url", &url, "--yes", "--expect", "sha256:0"];
    let Prompted { mut command, way_back } = world.begin_login(&add);
    browse(&way_back);
    assert_ne!(command.wait(), Some(0));
    world.log_in();
    assert_eq!(provider.state().serial, 2);
}

#[test]
fn adding_an_open_server_asks_for_no_login() {
    let (site, world) = (Site::start(stateless), World::new());
    world.run(&["mcp-trust", "add", "tides", "--url", &site.mcp(), "--yes", "--read", "*"]).ok();
    world.call("tides", "echo", json!({"text": "hello"})).ok().prints("hello");
    assert_lacks(&world.read(&world.config), "oauth");
}

#[test]
fn a_session_never_opens_a_browser_and_says_how_to_log_in() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    world.run(&["mcp-hash", "read", "tides"]).exits(2).says("run `mcp-bind login tides`");
    assert!(provider.site.all().iter().all(|request| request.path() == "/mcp"));
}

#[test]
fn the_browser_gets_the_address_as_one_argument() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    let browser = world.write_script("browser", "printf %s \"$1\" > draft && mv draft opened");
    let mut command = world.command(&LOGIN);
    command.env("BROWSER", browser);
    let mut login = Client::spawn(command);
    eventually("the browser starts", || world.workspace.join("opened").exists());
    let response = browse(&world.read("opened"));
    browse(response.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap());
    assert_eq!(login.wait(), Some(0));
}

#[test]
fn a_machine_with_no_browser_takes_the_pasted_address() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    let Prompted { mut command, way_back } = world.begin_login(&LOGIN);
    command.send("oops");
    command.wait_for_stderr("not the address that this login ends at");
    command.send(format!(" {way_back}\r"));
    assert_eq!(command.wait(), Some(0));
    world.legacy_transport().result("tools/call", echo());
}

#[test]
fn a_visitor_without_the_state_neither_ends_nor_stalls_the_login() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    let Prompted { mut command, way_back } = world.begin_login(&LOGIN);
    let port = url::Url::parse(&way_back).unwrap().port().unwrap();
    let _silent = TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_has(&browse(&format!("http://127.0.0.1:{port}/callback?code=x&state=guess")), "404");
    assert_has(&browse(&way_back), "200 OK");
    assert_eq!(command.wait(), Some(0));
}

#[test]
fn a_code_from_the_wrong_issuer_or_a_refusal_is_never_redeemed() {
    let promise = json!({"authorization_response_iss_parameter_supported": true});
    for (metadata, extra_answer, cause) in [
        (json!({}), "&iss=https://other.test", "came from the issuer `https://other.test`"),
        (promise, "", "does not name its issuer"),
        (json!({}), "&error=access_denied&error_description=No%1B", "access_denied (No<U+001B>)"),
    ] {
        let provider = Provider::start();
        provider.state().issuer_metadata = metadata;
        provider.state().extra_answer = extra_answer;
        let world = World::with_remote(&provider.site, "");
        let config = world.read(&world.config);
        world.log_in_with(&LOGIN, 2).wait_for_stderr(cause);
        assert!(provider.posted_to("/token").is_empty());
        assert_eq!(world.read(&world.config), config);
    }
}

#[test]
fn unsafe_metadata_ends_the_login_before_anything_is_registered() {
    let none = || json!({});
    for (of_resource, of_issuer, cause) in [
        (json!({"resource": "https://bank.test/"}), none(), "a token for `https://bank.test/`"),
        (json!({"authorization_servers": ["http://as.test"]}), none(), "plain http is only"),
        (none(), json!({"issuer": "https://other.test"}), "names another issuer"),
        (none(), json!({"code_challenge_methods_supported": null}), "does not offer PKCE"),
        (none(), json!({"authorization_endpoint": "file:///bin/sh"}), "its scheme is file"),
        (none(), json!({"token_endpoint": "http://as.test/token"}), "plain http is only"),
        (none(), json!({"registration_endpoint": null}), "give --client-id"),
    ] {
        let provider = Provider::start();
        provider.state().resource_metadata = of_resource;
        provider.state().issuer_metadata = of_issuer;
        let ran = World::with_remote(&provider.site, "").run(&LOGIN).exits(2);
        ran.says("cannot log in to tides").says(cause);
        assert!(provider.posted_to("/register").is_empty());
    }
}

#[test]
fn a_client_that_the_person_registered_is_used_again_at_the_next_login() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "headers = { X-Team = \"blue\" }");
    world.write("secret", "\u{feff}s3 cret\r\n");
    let own = ["--client-id", "mine", "--client-secret-file", "secret"];
    world.log_in_with(&[&LOGIN[..], &own].concat(), 0);
    world.log_in();
    assert!(provider.posted_to("/register").is_empty());
    let again = &provider.posted_to("/token")[1];
    assert_eq!(again.header("authorization"), "Basic bWluZTpzMytjcmV0");
    assert_eq!(again.header("x-team"), "");
}

#[test]
fn a_step_up_asks_for_both_scopes_and_reaches_the_running_session() {
    let provider = Provider::start();
    provider.state().call_scope = "write";
    let world = World::logged_in_to(&provider);
    let mut client = world.legacy_transport();
    let refused = client.request("tools/call", echo());
    assert_has(undelivered(&refused), "run `mcp-bind login tides` to grant more");
    world.log_in();
    assert_eq!(provider.state().asked["scope"], "read write");
    assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
}

#[test]
fn logging_out_revokes_the_tokens_and_reaches_the_running_session() {
    let provider = Provider::start();
    let world = World::logged_in_to(&provider);
    let mut client = world.legacy_transport();
    world.run(&["mcp-bind", "logout", "tides"]).ok().says("its tokens are revoked");
    assert_eq!(fields(&provider.posted_to("/revoke")[0].body)["token"], "refresh-1");
    assert_has(undelivered(&client.request("tools/call", echo())), "not logged in");
    world.run(&["mcp-bind", "logout", "tides"]).ok().says("was not logged in");
    world.run(&["mcp-bind", "logout", "tide"]).exits(2).says("did you mean `tides`");
}

#[test]
fn a_token_is_not_passed_on_to_another_server_of_the_same_host() {
    let (provider, other) = (Provider::start(), Site::start(stateless));
    let world = World::logged_in_to(&provider);
    world.edit_config(&provider.site.mcp(), &other.mcp());
    world.run(&["mcp-hash", "read", "tides"]).exits(2).says("not passed on to another server");
    assert!(other.all().is_empty());
}

#[test]
fn a_session_that_was_refused_for_want_of_a_login_works_once_there_is_one() {
    let provider = Provider::start();
    provider.state().lists_are_open = true;
    let world = World::with_remote(&provider.site, "");
    world.approve("tides");
    let mut client = world.session(&["tides"]);
    let mut call = || text_of(&client.call("echo", json!({"text": "hello"})));
    assert_has(&call(), "run `mcp-bind login tides`");
    world.log_in();
    assert_eq!(provider.state().asked["scope"], "read", "the scope of the call's challenge");
    world.approve("tides");
    assert!(call().starts_with("hello"));

    world.run(&["mcp-bind", "logout", "tides"]).ok();
    assert_has(&call(), "run `mcp-bind login tides`");
    let mut started_without = world.session(&["tides"]);
    started_without.request("tools/call", echo());
    world.log_in();
    assert!(call().starts_with("hello"));
    assert!(text_of(&started_without.result("tools/call", echo())).starts_with("hello"));
}
