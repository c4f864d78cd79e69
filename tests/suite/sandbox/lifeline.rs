//! Nothing outlives its owner, and nothing dies while its owner lives.

use std::thread;

use nix::sys::signal::{SIGKILL, SIGTERM};
use serde_json::json;

use super::harness::{Probe, Runtime, Stage, run_folders};
use crate::support::{Client, eventually, is_error, signal};

/// The server ignores EOF and TERM, has a child in another session, and its input stays open.
fn stubborn(stage: &Stage) -> (String, Probe, Vec<u32>) {
    let name = stage.unique_name();
    stage.add(&name, "");
    let mut probe = Probe::of(stage.world.command(&["mcp-run", &name]));
    probe.can(&["linger"]);
    let processes = stage.processes(&name, probe.0.pid());
    assert!(processes.len() >= 3, "{processes:?}");
    (name, probe, processes)
}

pub fn nothing_outlives_a_killed_owner(stage: &Stage) {
    let (name, probe, processes) = stubborn(stage);
    signal(probe.0.pid(), SIGKILL);
    stage.wait_until_gone(&name, &processes);
    stage.world.run(&["mcp-sweep"]).ok().prints("run-folder");
    assert_eq!(run_folders(&stage.world), [""; 0]);
}

pub fn nothing_outlives_a_killed_init(stage: &Stage) {
    let (name, mut probe, processes) = stubborn(stage);
    signal(stage.init(&name, probe.0.pid()), SIGKILL);
    assert_eq!(probe.0.wait(), Some(125));
    probe.0.wait_for_stderr("its sandbox ended under it");
    stage.wait_until_gone(&name, &processes);
    assert_eq!(run_folders(&stage.world), [""; 0]);
}

pub fn nothing_outlives_a_killed_driver(stage: &Stage) {
    let (world, name) = (&stage.world, stage.unique_name());
    let mock = world.approved_mock(&name, json!({}), &stage.runtime_keys());
    mock.set_script(json!({"stubborn": true}));
    let mut client = world.session(&[&name]);
    assert!(client.tool_names().contains(&"echo".to_owned()));
    let processes = stage.processes(&name, client.pid());
    signal(client.pid(), SIGKILL);
    stage.wait_until_gone(&name, &processes);
    eventually("its run folder is gone", || run_folders(world).is_empty());
}

#[test]
fn term_reaches_the_server_and_then_ends_one_that_ignores_it() {
    Runtime::Bwrap.test(|stage| {
        let mut polite = stage.start("");
        polite.can(&["uid"]);
        signal(polite.0.pid(), SIGTERM);
        assert_eq!(polite.0.wait(), Some(128 + 15));

        let (name, mut probe, processes) = stubborn(stage);
        signal(probe.0.pid(), SIGTERM);
        assert_eq!(probe.0.wait(), Some(128 + 9));
        stage.wait_until_gone(&name, &processes);
        assert_eq!(run_folders(&stage.world), [""; 0]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_that_keeps_init_from_watching_the_lifeline_is_ended() {
    Runtime::Bwrap.test(|stage| {
        let mut probe = stage.start("");
        let leave_an_orphan = ["run", "sh", "-c", "true &"];
        probe.can(&leave_an_orphan);
        let processes = stage.processes("probe", probe.0.pid());
        // `poll` takes no more descriptors than this limit. An orphan's end has it called again.
        probe.0.send(format!("{}\n{}", json!(["limit-files", "1"]), json!(leave_an_orphan)));
        stage.wait_until_gone("probe", &processes);
        assert_eq!(probe.0.wait(), Some(125));
    });
}

#[test]
fn a_server_outlives_the_thread_that_started_it() {
    Runtime::Landlock.test(|stage| {
        let world = &stage.world;
        stage.add("probe", "");
        // In a session, threads of the driver and of each guard start processes too.
        world.approved_mock("eager", json!({}), "");
        world.approved_mock("lazy", json!({}), "start = \"lazy\"");
        let use_all = |(probe, session): &mut (Probe, Client)| {
            probe.can(&["uid"]);
            for tool in ["eager__echo", "lazy__echo"] {
                let result = session.call(tool, json!({}));
                assert!(!is_error(&result), "{result}");
            }
        };
        let start = || {
            let probe = Probe::of(world.command(&["mcp-run", "probe"]));
            let mut started = (probe, world.session(&["eager", "lazy"]));
            use_all(&mut started);
            started
        };
        let mut started = thread::scope(|scope| scope.spawn(start).join().unwrap());
        // A parent-death signal would be sent at once, and acted on within a tick and a grace.
        thread::sleep(std::time::Duration::from_millis(2500));
        use_all(&mut started);
        assert_eq!((started.0.0.close(), started.1.close()), (Some(0), Some(0)));
    });
}

#[test]
fn children_end_with_the_server_and_its_status_is_passed_on() {
    for runtime in [Runtime::Bwrap, Runtime::Landlock] {
        runtime.test(|stage| {
            stage.add("probe", "");
            // The child holds standard output, so this returns only once it is gone.
            let began = std::time::Instant::now();
            stage
                .world
                .run(&["mcp-run", "probe", "--exec", "sh", "-c", "sleep 90 & exit 3"])
                .exits(3);
            assert!(began.elapsed().as_secs() < 89);
        });
    }
}
