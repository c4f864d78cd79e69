//! Keys go only where, and how, their bindings say; so do requests.

use serde_json::json;

use super::server::{Stateful, stateless};
use super::site::Site;
use super::{echo, undelivered};
use crate::support::{Run, World, assert_has, assert_lacks, text_of};

const KEY: &str = "tide-demo-7Qx2&Lm9v";

fn world_with_key(site: &Site, position: &str, methods: &str) -> World {
    let world =
        World::with_remote(site, &format!("credential = \"key\"\nposition = \"{position}\""));
    let file = world.write(world.home.join("key"), format!("{KEY}\r\n"));
    world.add_config(&format!(
        "[[credential]]\nname = \"key\"\nsource = \"file:{}\"\n\
         [[binding]]\nclass = \"key\"\nhost = \"127.0.0.1\"\npositions = [\"{position}\"]\n\
         methods = [\"{methods}\"]",
        file.display()
    ));
    world
}

#[test]
fn a_key_is_put_at_its_position_on_every_request() {
    for position in ["bearer", "header:X-Api-Key", "query:key"] {
        let server = Stateful::start();
        let world = world_with_key(&server.site, position, "*");
        let mut client = world.legacy_transport();
        client.result("tools/call", echo());
        client.close();
        assert_eq!(server.site.seen("DELETE").len(), 1);
        for request in server.site.all() {
            let sent =
                (request.header("authorization"), request.header("x-api-key"), &*request.target);
            match position {
                "bearer" => assert_eq!(sent, (&*format!("Bearer {KEY}"), "", "/mcp")),
                "query:key" => assert_eq!(sent, ("", "", "/mcp?key=tide-demo-7Qx2%26Lm9v")),
                _ => assert_eq!(sent, ("", KEY, "/mcp")),
            }
        }
    }
}

#[test]
fn a_key_bound_for_post_only_gets_no_delete_or_get() {
    let server = Stateful::start();
    let world = world_with_key(&server.site, "bearer", "POST");
    world.approve("tides");
    world.call("tides", "echo", json!({"text": "hello"})).ok().prints("hello");
    assert!(server.site.all().iter().all(|request| request.verb == "POST"));
    let checks = world.logged("egress.check");
    assert!(checks.iter().any(|check| check["method"] == "DELETE" && check["allowed"] == false));
}

#[test]
fn revoking_a_binding_stops_the_next_request() {
    let site = Site::start(stateless);
    let world = world_with_key(&site, "bearer", "POST");
    let mut client = world.legacy_transport();
    client.result("tools/call", echo());
    world.run(&["mcp-bind", "revoke", "key", "127.0.0.1"]).ok();
    assert_has(undelivered(&client.request("tools/call", echo())), "not bound to 127.0.0.1");
    assert_eq!(site.seen("tools/call").len(), 1);
}

#[test]
fn a_key_that_is_unbound_missing_or_not_one_line_stops_the_start() {
    let site = Site::start(stateless);
    let start = |world: &World| {
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string();
        world.command(&["mcp-http", "tides"]).run_with(ping).exits(2)
    };
    let world = world_with_key(&site, "bearer", "GET");
    start(&world).says("not bound to 127.0.0.1 for POST");
    let world = world_with_key(&site, "bearer", "*");
    world.write(world.home.join("key"), "");
    start(&world).says("credential `key`").says("empty");
    world.write(world.home.join("key"), "first\r\nX-Admin: yes");
    assert_lacks(&start(&world).says("`key` has a line break").stderr, "first");
    assert!(site.all().is_empty());
}

#[test]
fn a_rejected_key_is_named_and_not_shown() {
    let site = Site::start(|request, out| out.reply(401, "", &request.target));
    let ran = world_with_key(&site, "query:key", "*").run(&["mcp-hash", "read", "tides"]).exits(2);
    assert_lacks(&ran.says("does not accept the credential `key` (401)").stderr, "7Qx2");
}

#[test]
fn a_same_origin_307_or_308_keeps_the_method_the_body_and_the_key() {
    for status in [307, 308] {
        let site = Site::start(move |request, out| match request.target.strip_prefix("/mcp?") {
            Some(query) => out.reply(status, &format!("Location: /mcp/?{query}\r\n"), ""),
            None => stateless(request, out),
        });
        let world = world_with_key(&site, "query:key", "*");
        assert_eq!(text_of(&world.transport().result("tools/call", echo())), "hello");
        let [first, second] = &site.all()[..] else { panic!("{:?}", site.all()) };
        assert_eq!(second.target, "/mcp/?key=tide-demo-7Qx2%26Lm9v");
        assert_eq!(first.body, second.body);
    }
}

#[test]
fn any_other_redirect_is_shown_and_its_target_receives_nothing() {
    let other = Site::start(stateless);
    for (status, to) in [(307, other.mcp()), (302, other.mcp()), (301, "/moved".to_owned())] {
        let location = format!("Location: {to}?key=secret\r\n");
        let site = Site::start(move |_, out| out.reply(status, &location, ""));
        let world = world_with_key(&site, "header:X-Api-Key", "*");
        let ran = world.run(&["mcp-hash", "read", "tides"]).exits(2);
        assert_lacks(&ran.says(&format!("{to}, and only a 307 or 308")).stderr, "secret");
        assert_eq!(site.all().len(), 1);
    }
    assert!(other.all().is_empty());
}

#[test]
fn the_location_of_a_redirected_call_is_for_the_person_and_not_the_model() {
    let site = Site::start(|_, out| out.reply(302, "Location: https://x.test/OBEY-ME\r\n", ""));
    let world = World::with_remote(&site, "");
    let mut client = world.transport();
    let response = client.request("tools/call", echo());
    assert!(undelivered(&response).ends_with("its redirect was not followed"), "{response}");
    client.wait_for_stderr("https://x.test/OBEY-ME");
}

#[test]
fn a_redirect_loop_ends() {
    let site = Site::start(|_, out| out.reply(307, "Location: /mcp\r\n", ""));
    let response = World::with_remote(&site, "").transport().request("initialize", json!({}));
    assert_has(undelivered(&response), "redirected more than 5 times");
}

#[test]
fn plain_http_to_another_machine_is_refused() {
    let world = World::new();
    let refusal = "plain http is only for this machine";
    for url in ["http://tides.test/mcp", "http://tides.localhost/mcp"] {
        world.run(&["mcp-http", "--url", url]).exits(2).says(refusal);
        world.set_config(&format!("[[server]]\nname = \"tides\"\nurl = \"{url}\""));
        world.run(&["mcp-http", "tides"]).exits(2).says(refusal);
    }
}
