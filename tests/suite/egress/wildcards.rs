//! Wildcards, port ranges, and `"public"` beside a port of this machine.

use serde_json::json;

use super::lab::{self, OTHER, TIDES};
use super::site::Site;
use crate::support::{Ran, Run, World, assert_lacks, example_path, need_program};

fn add(world: &World, flags: &[&str]) -> Ran {
    let mut add = world.command(&["mcp-trust", "add", "s", "--yes", "--accept-hints"]);
    add.args(flags).arg("--").arg(example_path("example-server"));
    add.run_with("tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5")
}

fn curl(world: &World, words: &str) -> Ran {
    world.run(&["mcp-run", "s", "--exec", "sh", "-c", &format!("curl -fsS {words}")])
}

#[test]
#[ignore = "needs scripts/test"]
fn a_wildcard_and_a_range_reach_their_hosts_and_ports_and_no_others() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let sites = [(TIDES, 8001), (TIDES, 8003), (OTHER, 8001)].map(Site::mirror);
    let world = World::new();
    world.add_mock("s", json!({}), "network = [\"*.tides.test:8000-8002\"]");
    for how in ["", "--noproxy '*'"] {
        curl(&world, &format!("{how} http://api.tides.test:8001/in")).ok().prints("GET /in");
        for url in ["http://api.tides.test:8003/", "http://tides.test:8001/"] {
            assert_ne!(curl(&world, &format!("{how} {url}")).code, Some(0), "{url}");
        }
    }
    assert_eq!(sites.map(|site| site.connections()), [2, 0, 0]);
}

#[test]
#[ignore = "needs scripts/test"]
fn public_stands_beside_ports_of_this_machine() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let sites = [(TIDES, 80), ("127.0.0.1", 9000), ("127.0.0.1", 9001)].map(Site::mirror);
    let world = World::new();
    // The rig's podman allows a container only 1,024 open files.
    let first = if world.has_only_images() { 8900 } else { 8000 };
    world.add_mock("s", json!({}), &format!("network = ['public', 'localhost:{first}-9000']"));
    curl(&world, "http://api.tides.test/a http://localhost:9000/b").prints("/a").prints("/b");
    for how in ["", "--noproxy ''"] {
        assert_ne!(curl(&world, &format!("{how} http://localhost:9001/")).code, Some(0));
    }
    assert_eq!(sites.map(|site| site.connections()), [1, 1, 0]);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_public_suffix_is_refused() {
    let world = World::new();
    for wildcard in ["*.com", "*.co.uk", "*.github.io", "*.compute.amazonaws.com"] {
        add(&world, &["--network", wildcard]).exits(2).says("public suffix");
    }
    add(&world, &["--network", "*.example.co.uk"]).ok();
    world.run(&["mcp-trust", "allow", "s", "*.co.uk", "--yes"]).exits(2).says("public suffix");
    world.edit_config("*.example.co.uk", "*.co.uk");
    world.run(&["mcp-trust", "approve", "s", "--yes"]).exits(2).says("public suffix");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_key_is_bound_to_a_wildcard_only_when_that_is_asked_for() {
    let (world, flags) = (World::new(), ["--credential=KEY", "--network=*.tides.test"]);
    add(&world, &flags).exits(2).says("--credential-host '*.tides.test'");
    let held = [&flags[..], &["--network=twin.test", "--no-stand-in"]].concat();
    add(&world, &held).exits(2).says("could send it to *.tides.test");
    add(&world, &[&flags[..], &["--network=twin.test"]].concat()).ok();
    assert_lacks(&world.run(&["mcp-bind", "list"]).stdout, "*.tides.test");

    // A binding below the wildcard is a grant, and a host below it is a narrowing.
    let state = || world.run(&["mcp-trust", "list"]).json()[0]["state"].clone();
    let approved = state();
    world.edit_config("*.tides.test", "api.tides.test:443");
    assert_eq!(state(), approved);
    world.edit_config("api.tides.test:443", "*.tides.test");
    world.run(&["mcp-bind", "grant", "KEY", "api.tides.test"]).ok();
    assert_ne!(state(), approved);
}
