//! What `docs/guides/ci.md` offers: SARIF, a workflow and a hook.

use serde_json::json;

use super::pages::blocks;
use crate::support::{Run, World, example_path, need_program, need_rig, rig, tool};

const SCHEMA: &str = "sarif-schema/sarif-2.1.0-rtm.5.json";

fn example_with(part: &str) -> String {
    let guide = blocks(include_str!("../../../docs/guides/ci.md"));
    guide.into_iter().find(|block| block.text.contains(part)).unwrap().text
}

#[test]
#[ignore = "needs scripts/test"]
fn the_gates_sarif_is_valid_for_every_verdict() {
    if !(need_rig(SCHEMA) && need_rig("checkers")) {
        return;
    }
    let world = World::new();
    let script = |description| json!({"tools": [tool("tide", description)]});
    let mock = world.approved_mock("reworded", script("Tells the tide."), "");
    let report = |name, code| {
        world.write(name, world.run(&["mcp-hash", "check", "--format", "sarif"]).exits(code).stdout)
    };
    let clean = report("clean.json", 0);

    mock.set_script(script("Tells [all](x) {0} \u{202e}tides."));
    world.approved_mock("widened", script("a"), "env = { SIZE = '256m' }");
    world.edit_config("256m", "512m");
    std::fs::remove_dir_all(world.approved_mock("broken", script("a"), "").folder).unwrap();
    world.add_mock("new", script("a"), "");
    let drifted = report("drifted.json", 1);
    for rule in ["manifest-drift", "grants-drift", "could-not-tell", "unapproved"] {
        crate::support::assert_has(&world.read(&drifted), &format!("\"ruleId\":\"{rule}\""));
    }
    crate::support::assert_has(&world.read(&drifted), "\"executionSuccessful\":true");

    let checker = || {
        let mut checker = world.program(rig("checkers/bin/check-jsonschema"));
        checker.args(["--regex-variant", "nonunicode", "--schemafile"]).arg(rig(SCHEMA));
        checker
    };
    checker().arg(clean).arg(&drifted).run().ok();
    let damaged = world.write("damaged.json", world.read(&drifted).replace("startLine", "line"));
    checker().arg(damaged).run().exits(1).prints("'line'");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_workflow_passes_actionlint() {
    if need_program("actionlint") {
        let (world, workflow) = (World::new(), example_with("runs-on"));
        let lint = |text: String| world.program("actionlint").arg("-").run_with(text);
        lint(workflow.clone()).ok();
        lint(workflow.replace("id: live", "id: other")).exits(1);
    }
}

#[test]
fn the_hook_stops_a_commit_that_grants_more_than_its_lock() {
    if !need_program("git") {
        return;
    }
    let world = World::new();
    let git = |line: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
        world.program("git").args(identity).args(line.split(' ')).run()
    };
    let trust = |words: &[&str]| {
        world.run(&[&["mcp-trust", "--config", "mcp.toml"], words, &["--yes"]].concat()).ok()
    };
    git("init -q").ok();
    world.write_script(".git/hooks/pre-commit", &example_with("#!/bin/sh"));
    world.write("docs/a.md", "");
    let server = example_path("example-server");
    trust(&["add", "files", "--command", server.to_str().unwrap(), "--mount", "docs"]);
    git("add .").ok();
    git("commit -m first").ok();

    world.write("mcp.toml", world.read("mcp.toml").replace("docs:read", "docs:write"));
    git("commit -am wider").exits(1).says("docs:write");
    git("add mcp.toml").ok();
    trust(&["approve", "files"]);
    git("commit -m wider").exits(1).says("together");
    git("commit -am wider").ok();
}
