//! `mcp-trust doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{three_tools, trust};
use crate::support::{Run, World, assert_has};

fn finding(findings: &Value, check: &str) -> String {
    let mut all = findings.as_array().unwrap().iter();
    all.find(|it| it["check"] == check).unwrap_or_else(|| panic!("{check}: {findings}")).to_string()
}

#[test]
fn a_sound_setup_passes_and_each_fault_comes_with_its_fix() {
    let world = World::new();
    world.approved_mock("tide", three_tools(), "");
    let sound = trust(&world, &["doctor"]).ok().json();
    assert_has(&sound[0].to_string(), "need Linux");
    assert_has(&finding(&sound, "server tide"), "approved and ready");

    world.add_mock("kiln", three_tools(), "");
    world.add_config("[mcp]\nconfirm = [\"/nowhere/ask\"]");
    fs::set_permissions(&world.config, Permissions::from_mode(0o666)).unwrap();
    let client = r#"{"mcpServers": {"bare": {"command": "npx", "args": ["-y", "tide-mcp"]}}}"#;
    world.write(world.home.join(".cursor/mcp.json"), client);
    let faulty = trust(&world, &["doctor"]).exits(1).json();
    assert_has(&finding(&faulty, "server kiln"), "mcp-trust approve kiln");
    assert_has(&finding(&faulty, "confirm"), "there is no program /nowhere/ask");
    assert_has(&finding(&faulty, "clients"), "starts these unconfined: bare");
    assert_has(&finding(&faulty, "clients"), "mcp.json --wrap");
    assert_has(&finding(&faulty, "modes"), "chmod go-w");
}

#[test]
fn a_bwrap_that_is_denied_namespaces_gets_a_fix_that_keeps_the_restriction() {
    let world = World::new();
    let refusal = "[ \"$1\" = --version ] && exit; echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
    let fake = world.write_script(world.home.join("bin/bwrap"), refusal);
    let mut doctor = world.command(&["mcp-trust", "doctor"]);
    let findings = doctor.env("PATH", fake.parent().unwrap()).run().json();
    // The fix depends on the machine; `apparmor.rs` imitates each kind.
    assert_has(&finding(&findings, "bwrap"), "\"fix\":");
    crate::support::assert_lacks(&finding(&findings, "bwrap"), "flags=(unconfined)");
}

#[test]
fn a_config_that_does_not_parse_is_a_finding() {
    let world = World::new();
    world.set_config("[[server]]\nnam = \"a\"\n");
    let findings = trust(&world, &["doctor"]).exits(1).json();
    assert_has(&finding(&findings, "config"), "line 2: unknown key `nam`");
}
