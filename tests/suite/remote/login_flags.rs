//! The flags of a login: each takes effect or is reported, and the next login remembers it.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::echo;
use super::provider::Provider;
use super::server::stateless;
use super::site::Site;
use crate::support::{World, text_of};

const LOGIN: [&str; 3] = ["mcp-bind", "login", "tides"];

#[test]
fn the_next_login_uses_the_same_flags_until_they_are_reset() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    // An address of this test's own, so that no other takes the port between the logins.
    let address = TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let redirect = format!("http://{address}");
    let flags = ["--redirect-uri", &redirect, "--scope", "mine", "--login-param", "audience=a&b=c"];
    let first = world.log_in_with(&[&LOGIN[..], &flags].concat(), 0);
    first.wait_for_stderr("The server asks for read, which --scope leaves out");
    let again = world.log_in_with(&[&LOGIN[..], &["--login-param", "hint=x"]].concat(), 0);
    again.wait_for_stderr("The last login had --scope mine");
    let asked = provider.state().asked.clone();
    let sent = ["redirect_uri", "scope", "audience", "hint"].map(|name| &*asked[name]);
    assert_eq!(sent, [&redirect, "mine", "a&b=c", "x"]);

    world.log_in_with(&[&LOGIN[..], &["--reset-login"]].concat(), 0);
    let asked = provider.state().asked.clone();
    assert_eq!((&*asked["scope"], asked.get("audience")), ("read", None));
}

#[test]
fn a_login_param_cannot_replace_a_check() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    for (param, cause) in [
        ("code_challenge_method=plain", "safety depends on it"),
        ("redirect_uri=https://a.test", "--redirect-uri does"),
        ("resource=https://bank.test", "`--tolerate other-resource`"),
        ("offline", "takes NAME=VALUE"),
    ] {
        world.run(&[&LOGIN[..], &["--login-param", param]].concat()).exits(2).says(cause);
    }
}

#[test]
fn nothing_carries_over_to_a_provider_that_only_claims_the_old_name() {
    let (provider, impostor) = (Provider::start(), Provider::start());
    let world = World::with_remote(&provider.site, "");
    let flags = ["--client-id", "mine", "--tolerate", "issuer-mismatch"];
    world.log_in_with(&[&LOGIN[..], &flags].concat(), 0);
    provider.state().resource_metadata = json!({"authorization_servers": [impostor.site.origin()]});
    impostor.state().issuer_metadata = json!({"issuer": provider.site.origin()});
    world.run(&LOGIN).exits(2).says("provider has changed").says("`--tolerate issuer-mismatch`");
    world.log_in_with(&[&LOGIN[..], &flags[2..]].concat(), 0);
    assert_eq!(impostor.state().asked["client_id"], "registered");
}

#[test]
fn add_logs_in_for_a_login_flag_or_says_that_it_did_not() {
    let (provider, world) = (Provider::start(), World::new());
    provider.state().lists_are_open = true;
    let url = provider.site.mcp();
    let add = ["mcp-trust", "add", "tides", "--url", &url, "--yes", "--read", "*"];
    world.log_in_with(&[&add[..], &["--client-id", "mine"]].concat(), 0);
    world.call("tides", "echo", json!({"text": "hello"})).ok().prints("hello");

    let open = Site::start(stateless);
    let add = ["mcp-trust", "add", "open", "--url", &open.mcp(), "--yes", "--no-browser"];
    world.run(&add).ok().says("the login flags were not used");
}

#[test]
fn a_login_stored_without_its_flags_refreshes_and_keeps_its_client() {
    let provider = Provider::start();
    let world = World::with_remote(&provider.site, "");
    world.log_in_with(&[&LOGIN[..], &["--client-id", "mine"]].concat(), 0);
    let file = world.data.join("secrets/tides-login.oauth");
    let mut stored: Value = serde_json::from_str(&world.read(&file)).unwrap();
    let grant = stored["grant"].as_object_mut().unwrap();
    grant.retain(|key, _| key != "choices" && key != "asked_scopes");
    let address = TcpListener::bind("127.0.0.78:0").unwrap().local_addr().unwrap();
    let redirect = format!("http://{address}/back");
    grant["client"]["given"] = json!({"redirect_uri": redirect});
    world.write(&file, stored.to_string());

    provider.state().is_access_revoked = true;
    assert_eq!(text_of(&world.legacy_transport().result("tools/call", echo())), "hello");
    world.log_in();
    let asked = provider.state().asked.clone();
    assert_eq!([&*asked["client_id"], &asked["redirect_uri"]], ["mine", &redirect]);
}
