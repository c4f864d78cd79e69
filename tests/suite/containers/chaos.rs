//! Sessions that are closed or killed at random moments leave nothing that one sweep does not remove.
//! Some are restarting their server or reloading their config at that moment.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{SIGKILL, SIGTERM};
use serde_json::json;

use crate::sandbox::harness::{Runtime, Stage, run_folders, text};
use crate::support::{
    Client, PATIENCE, descendants, eventually, is_running, running_since, signal,
};

/// `MCP_CONFINE_ROUNDS` sets the number of rounds for every runtime.
fn rounds(usual: usize) -> usize {
    env::var("MCP_CONFINE_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

/// Processes whose command line names this test's folder, wherever their parents have gone.
fn processes_of(stage: &Stage) -> Vec<String> {
    let (root, name) = (text(&stage.world.root), stage.unique_name());
    let commands =
        fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cmdline"));
    let commands = commands.filter_map(|file| fs::read_to_string(file).ok());
    commands.filter(|command| command.contains(&root) || command.contains(&name)).collect()
}

fn survive(stage: &Stage, rounds: usize) {
    let (world, name) = (&stage.world, stage.unique_name());
    let network = "network = [\"api.tides.test\"]";
    let mock = world.approved_mock(&name, json!({}), &(stage.runtime_keys() + network));
    let began = Instant::now();
    world.session(&[&name]).tool_names();
    let start_up = began.elapsed();

    let mut random = fastrand::Rng::with_seed(5);
    let (mut seen, mut inits) = (BTreeSet::new(), Vec::new());
    for _ in 0..rounds {
        mock.set_script(json!({"stubborn": random.u8(..4) == 0}));
        let mut client = Client::spawn(world.command(&["mcp-session", &name]));
        client.start("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}));
        if random.u8(..3) == 0 {
            client.request("tools/list", json!({}));
            if random.bool() {
                let servers =
                    descendants(client.pid()).into_iter().filter(|it| it.1 == "mock-server");
                servers.for_each(|(pid, _)| signal(pid, SIGKILL));
                // A restart begins with this pause.
                thread::sleep(Duration::from_millis(100));
            } else {
                world.edit_config("network =", "disabled = true\nnetwork =");
                client.request("tools/list", json!({}));
                world.edit_config("disabled = true\n", "");
                client.start("tools/list", json!({}));
            }
        }
        thread::sleep(start_up.mul_f64(random.f64()));
        let chain = descendants(client.pid());
        // Its command line does not say which test it belongs to.
        let init = chain.iter().filter(|(_, name)| name == "mcp-init");
        inits.extend(init.filter_map(|(pid, _)| Some((*pid, running_since(*pid)?))));
        // What an engine starts for itself is not part of the chain.
        let own = chain.iter().filter(|(_, name)| {
            ["mcp-", "bwrap", "init", "mock-", "podman", "docker"]
                .iter()
                .any(|it| name.starts_with(it))
        });
        let victims: Vec<_> = own.map(|(pid, _)| *pid).chain([client.pid()]).collect();
        if let Some(how) =
            random.choice([None, Some(SIGTERM), Some(SIGKILL), Some(SIGKILL)]).unwrap()
        {
            signal(*random.choice(&victims).unwrap(), how);
        }
        seen.extend(chain.into_iter().map(|(pid, _)| pid));
        thread::spawn(move || client.close());
    }

    let has_owner =
        |folder: &String| is_running(folder.split('-').nth(4).unwrap().parse().unwrap());
    let sessions_run = || {
        processes_of(stage).iter().any(|it| it.contains("mcp-session") || it.contains("mcp-guard"))
    };
    eventually("every session has ended", || {
        !sessions_run() && !run_folders(world).iter().any(has_owner)
    });
    world.run(&["mcp-sweep"]).ok();
    assert_eq!(run_folders(world), [""; 0]);
    let deadline = Instant::now() + PATIENCE / 2;
    eventually("no process is left", || {
        processes_of(stage).is_empty() || Instant::now() > deadline
    });
    assert_eq!(processes_of(stage), [""; 0]);
    eventually("no mcp-init is left", || {
        inits.iter().all(|(pid, since)| running_since(*pid) != Some(*since))
    });
    assert_eq!(stage.containers(&name), [""; 0]);
    assert!(seen.len() >= rounds, "the rounds were over before anything had started");
}

#[test]
fn under_bwrap() {
    Runtime::Bwrap.test(|stage| survive(stage, rounds(100)));
}

#[test]
fn under_landlock() {
    Runtime::Landlock.test(|stage| survive(stage, rounds(100)));
}

#[test]
#[ignore = "needs scripts/test"]
fn under_podman() {
    Runtime::Podman.test(|stage| survive(stage, rounds(12)));
}

#[test]
#[ignore = "needs scripts/test"]
fn under_docker() {
    Runtime::Docker.test(|stage| survive(stage, rounds(12)));
}
