//! Each limit holds and is named when it is met, or is named as not in force.

use serde_json::json;

use super::harness::{Probe, Stage};

/// `None` if the start is refused, which must then name the key.
fn start_with(stage: &Stage, key: &str, value: &str) -> Option<Probe> {
    stage.add("strict", &format!("{key} = {value}"));
    let refused = stage.world.run(&["mcp-run", "strict"]);
    if refused.code != Some(0) {
        refused.exits(125).says(&format!("cannot enforce `{key}`"));
        return None;
    }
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
    if !stage.runtime.is_engine() {
        stage.start("").can(&["reserve", "2560"]);
    }
}

pub fn a_cpu_limit_holds_or_refuses_the_start(stage: &Stage) {
    if let Some(mut probe) = start_with(stage, "cpus", "0.2") {
        // Load can only lower the share.
        let share: u32 = probe.can(&["spin"]).parse().unwrap();
        assert!(share <= 35, "{share}% of a processor");
    }
}
