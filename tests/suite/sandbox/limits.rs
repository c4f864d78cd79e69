//! Each limit holds and is named when it is met, or is named as not in force.

use std::time::Duration;
use std::{env, thread};

use serde_json::json;

use super::harness::{Probe, Runtime, Stage};
use crate::support::{Run, assert_has, assert_lacks};

/// Whether a control group must hold this limit. Only `scripts/test-vm` knows that of its machine.
fn must_be_held(key: &str) -> Option<bool> {
    Some(env::var("MCP_CONFINE_TEST_HELD").ok()?.contains(key))
}

/// The words that the advice must have where a limit is not held.
fn expected_fix() -> String {
    env::var("MCP_CONFINE_TEST_FIX").unwrap_or_default()
}

/// `None` if the start is refused, which must then name the key and a fix.
fn start_with(stage: &Stage, key: &str, value: &str) -> Option<Probe> {
    stage.add("strict", &format!("{key} = {value}"));
    let refused = stage.world.run(&["mcp-run", "strict"]);
    if refused.code != Some(0) {
        assert_ne!(must_be_held(key), Some(true), "{refused:?}");
        let refused = refused.exits(125).says(&format!("cannot enforce `{key}`"));
        refused.says("needs a control group, and ").says(&expected_fix());
        return None;
    }
    // A user namespace can count processes with no control group.
    assert!(key == "pids" || must_be_held(key) != Some(false), "{refused:?}");
    Some(Probe::of(stage.world.command(&["mcp-run", "strict"])))
}

pub fn forking_without_end_meets_the_limit_by_name(stage: &Stage) {
    let Some(mut probe) = start_with(stage, "pids", "20") else {
        return stage.start("").0.wait_for_stderr("pids limit");
    };
    probe.can(&["fork", "5"]);
    probe.cannot(&["fork", "40"], "EAGAIN");
    assert_eq!(probe.0.close(), Some(0));
    probe.0.wait_for_stderr("met its pids limit of 20");
}

pub fn allocating_without_end_meets_the_limit_by_name(stage: &Stage) {
    let (mut probe, limit, too_much) = match start_with(stage, "memory", "\"64MiB\"") {
        Some(probe) => (probe, "64 MiB", "200"),
        None => {
            let probe = stage.start("");
            probe.0.wait_for_stderr(
                "total memory limit (each process is held to 1 GiB, not counting shared memory)",
            );
            (probe, "1 GiB", "1200")
        }
    };
    probe.can(&["allocate", "16"]);
    probe.0.send(json!(["allocate", too_much]));
    assert_ne!(probe.0.wait(), Some(0));
    probe.0.wait_for_stderr(&format!("met its memory limit of {limit}"));
}

pub fn memory_that_is_only_reserved_does_not_count(stage: &Stage) {
    let mut probe = stage.start("");
    probe.can(&["reserve", "65536"]);
    // Without a control group, memory is looked at once a second.
    thread::sleep(Duration::from_millis(1200));
    probe.can(&["uid"]);
    assert_eq!(probe.0.close(), Some(0));
    assert_lacks(&probe.0.stderr(), "met its memory limit");
}

pub fn a_cpu_limit_holds_or_refuses_the_start(stage: &Stage) {
    if let Some(mut probe) = start_with(stage, "cpus", "0.2") {
        // Load can only lower the share.
        let share: u32 = probe.can(&["spin"]).parse().unwrap();
        assert!(share <= 35, "{share}% of a processor");
    }
}

#[test]
fn doctor_names_the_fix_exactly_when_a_start_lacks_its_control_group() {
    Runtime::Bwrap.test(|stage| {
        let is_refused = |key, value| {
            stage.world.set_config("");
            start_with(stage, key, value).is_none()
        };
        let refused = [("memory", "\"64MiB\""), ("cpus", "0.2")];
        let refused = refused.map(|(key, value)| (key, is_refused(key, value)));
        // With no programs to find, it spends no time on the engines.
        let findings =
            stage.world.command(&["mcp-trust", "doctor"]).env("PATH", "/nowhere").run().json();
        let finding = findings.as_array().unwrap().iter().find(|it| it["check"] == "limits");
        let said = |field: &str| finding.unwrap()[field].as_str().unwrap_or_default();
        for (key, is_refused) in refused {
            assert_eq!(said("status") == "note" && said("detail").contains(key), is_refused);
        }
        assert_eq!(said("fix").is_empty(), said("status") == "ok");
        assert_has(said("fix"), &expected_fix());
    });
}
