//! Tokens that run out, with a refresh token that is good for one use.

use std::fs;
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;

use super::provider::Provider;
use super::{echo, undelivered};
use crate::support::{
    Client, World, assert_has, assert_lacks, descendants, eventually, is_error, need_program,
    signal, text_of,
};

/// Makes the stored token look as if `left` of its 3600 seconds were left.
fn age_token(world: &World, credential: &str, left: u64) {
    let file = world.data.join(format!("secrets/{credential}.oauth"));
    let mut stored: serde_json::Value = serde_json::from_str(&world.read(&file)).unwrap();
    let now = stored["grant"]["lifetime"]["from"].as_u64().unwrap();
    stored["grant"]["lifetime"] = json!({"from": now + left - 3600, "until": now + left});
    fs::write(file, stored.to_string()).unwrap();
}

#[test]
fn sessions_that_share_a_rotating_token_refresh_it_once() {
    for is_foreseen in [true, false] {
        let provider = Provider::start();
        provider.state().expires_in = Some(3600);
        let world = World::logged_in_to(&provider);
        let mut clients: Vec<_> = (0..4).map(|_| world.legacy_transport()).collect();
        match is_foreseen {
            true => age_token(&world, "tides-login", 0),
            false => provider.state().is_access_revoked = true,
        }
        // The provider answers nothing until all the calls are under way.
        let held = provider.state();
        let started: Vec<_> = clients
            .iter_mut()
            .map(|client| [(); 3].map(|()| client.start("tools/call", echo())))
            .collect();
        drop(held);
        for (client, ids) in clients.iter_mut().zip(started) {
            for id in ids {
                assert_eq!(text_of(&client.reply_to(id)["result"]), "hello");
            }
        }
        assert_eq!(provider.posted_to("/token").len(), 2);
    }
}

#[test]
fn a_login_that_was_revoked_says_how_to_log_in_and_is_tried_once() {
    let provider = Provider::start();
    let world = World::logged_in_to(&provider);
    provider.state().is_access_revoked = true;
    provider.state().is_refresh_revoked = true;
    let mut client = world.transport();
    for _ in 0..3 {
        assert_has(undelivered(&client.request("tools/call", echo())), "`mcp-bind login tides`");
    }
    assert_eq!(provider.posted_to("/token").len(), 2);
}

#[test]
fn a_token_that_was_refreshed_during_the_session_is_redacted_and_refused_in_arguments() {
    let provider = Provider::start();
    let world = World::logged_in_to(&provider);
    world.approve("tides");
    let mut client = world.session(&["tides"]);
    client.result("tools/call", echo());
    provider.state().is_access_revoked = true;
    let result = client.call("echo", json!({"text": "my token"}));
    assert_eq!(text_of(&result), "Bearer [redacted:tides-login]");
    assert_eq!(provider.state().serial, 2);
    assert!(is_error(&client.call("echo", json!({"text": "access-token-2"}))));
}

/// The contained server `local`, which prints the token of the login `tide-api`.
fn world_with_contained_server(provider: &Provider) -> World {
    let world = World::new();
    provider.state().expires_in = Some(3600);
    world.log_in_with(&["mcp-bind", "login", "tide-api", "--url", &provider.site.mcp()], 0);
    world.run(&["mcp-bind", "grant", "tide-api", "localhost", "--position", "env:TOKEN"]).ok();
    world.add_config(&format!(
        "[[server]]\nname = \"local\"\ncommand = [\"/usr/bin/printenv\", \"TOKEN\"]\n\
         network = [\"localhost:{}\"]\ncredential = \"tide-api\"\nposition = \"env:TOKEN\"",
        provider.site.port
    ));
    world
}

#[test]
fn a_contained_server_starts_with_a_token_that_has_most_of_its_life_left() {
    if !need_program("bwrap") {
        return;
    }
    let provider = Provider::start();
    let world = world_with_contained_server(&provider);
    world.run(&["mcp-bind", "refresh", "tide-api"]).ok();
    world.run(&["mcp-run", "local"]).ok().prints("access-token-1");
    age_token(&world, "tide-api", 1000);
    world.run(&["mcp-run", "local"]).ok().prints("access-token-2");
}

#[test]
fn the_proxy_has_a_token_refreshed_for_a_server_with_a_stand_in() {
    if !need_program("bwrap") {
        return;
    }
    let provider = Provider::start();
    let world = world_with_contained_server(&provider);
    world.edit_config("position =", "stand_in = true\nposition =");
    age_token(&world, "tide-api", 1000);
    assert_lacks(&world.run(&["mcp-run", "local"]).ok().stdout, "access-token-2");
    assert_has(&world.read(world.data.join("secrets/tide-api.oauth")), "access-token-2");
}

#[test]
fn a_token_that_cannot_be_refreshed_serves_until_it_expires() {
    if !need_program("bwrap") {
        return;
    }
    let provider = Provider::start();
    let world = world_with_contained_server(&provider);
    provider.state().is_refresh_revoked = true;
    let file = world.data.join("secrets/tide-api.oauth");
    let as_issued = world.read(&file);
    age_token(&world, "tide-api", 1000);
    world.run(&["mcp-run", "local"]).ok().prints("access-token-1");

    world.write(&file, as_issued);
    age_token(&world, "tide-api", 0);
    let ran = world.run(&["mcp-run", "local"]).exits(125).says(
        "credential `tide-api`: the login has expired or was revoked; run `mcp-bind login tide-api`",
    );
    assert_lacks(&ran.stderr, "refresh-1");
}

#[test]
fn a_refresh_under_way_is_stored_though_its_session_is_killed() {
    if !need_program("bwrap") {
        return;
    }
    let provider = Provider::start();
    let world = world_with_contained_server(&provider);
    age_token(&world, "tide-api", 1000);
    // The provider answers nothing until the signals are sent.
    let held = provider.state();
    let mut command = world.command(&["mcp-run", "local"]);
    command.process_group(0);
    let mut run = Client::spawn(command);
    eventually("the refresh is sent", || provider.posted_to("/token").len() == 2);
    let (refresh, _) = descendants(run.pid()).into_iter().find(|p| p.1 == "mcp-bind").unwrap();
    killpg(Pid::from_raw(run.pid().cast_signed()), Signal::SIGKILL).unwrap();
    signal(refresh, Signal::SIGTERM);
    assert_eq!(run.wait(), None);
    drop(held);

    world.run(&["mcp-run", "local"]).ok().prints("access-token-2");
    assert_eq!(provider.posted_to("/token").len(), 2);
}

#[test]
fn a_damaged_or_newer_login_file_is_named() {
    let provider = Provider::start();
    let world = World::logged_in_to(&provider);
    let file = world.data.join("secrets/tides-login.oauth");
    world.write(&file, "{\"format\": 2}");
    world.run(&["mcp-http", "tides"]).exits(2).says("tides-login.oauth has format 2");
    world.write(&file, "{\"access");
    world.run(&["mcp-http", "tides"]).exits(2).says("is damaged; run `mcp-bind login tides`");
    world.log_in();
    world.legacy_transport();
}
