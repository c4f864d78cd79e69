//! `mcp-sweep` removes what dead owners left, and nothing else.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::sys::signal::SIGKILL;
use serde_json::json;

use super::harness::{Probe, Runtime, run_folders};
use crate::support::{assert_lacks, eventually, example_path, signal};

#[test]
fn only_folders_of_owners_that_are_provably_gone_are_removed() {
    Runtime::Landlock.test(|stage| {
        let world = &stage.world;
        let mut live = stage.start("");
        live.can(&["uid"]);
        let own = run_folders(world).remove(0);
        // run-USER-BOOT-NAMESPACE-PID-STARTED.SESSION
        let variant = |changes: &[(usize, &str)]| {
            let mut parts: Vec<_> = own.split('-').collect();
            changes.iter().for_each(|(index, part)| parts[*index] = part);
            fs::create_dir(world.run_folder.join(parts.join("-"))).unwrap();
            parts.join("-")
        };
        let reused = (5, "1.ab");
        let mut kept = vec![
            own.clone(),
            variant(&[reused, (1, "4321")]),
            variant(&[reused, (3, "7")]),
            variant(&[(4, "x")]),
        ];
        let gone = [variant(&[reused]), variant(&[(2, "0123456789ab")])];
        // Bubblewrap's child is left waiting like this if its parent dies just after the fork.
        let [mut waiting, mut of_the_living] = [&gone[0], &own].map(|folder| {
            let mut command = world.program(example_path("sandbox-probe"));
            command.env_clear().env("MCP_CONFINE_OWNER", folder.replace("run-", "mcp-confine-"));
            let mut probe = Probe::of(command);
            probe.can(&["uid"]);
            probe
        });

        let mut dead = Probe::of(world.command(&["mcp-run", "probe"]));
        let locked = format!("{}/locked", dead.can(&["env", "TMPDIR"]));
        dead.can(&["mkdir", &format!("{locked}/in")]);
        dead.can(&["chmod", &locked, "0"]);
        signal(dead.0.pid(), SIGKILL);
        dead.0.wait();

        let folders = |words: &[&str]| {
            let lines = world.run(words).ok().json_lines();
            lines
                .iter()
                .filter(|line| line["kind"] == "run-folder")
                .map(|line| line["removed"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(folders(&["mcp-sweep", "--dry-run"]), [false; 3]);
        assert_eq!(run_folders(world).len(), 7);
        assert_eq!(folders(&["mcp-sweep"]), [true; 3]);
        let mut left = run_folders(world);
        left.sort();
        kept.sort();
        assert_eq!(left, kept);
        assert_eq!(waiting.0.wait(), None);
        of_the_living.can(&["uid"]);
        live.can(&["uid"]);
    });
}

#[test]
fn an_empty_control_group_of_a_dead_owner_goes_although_its_run_folder_is_lost() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        let mut live = stage.start("");
        live.can(&["uid"]);
        let record =
            world.read(world.run_folder.join(run_folders(world).remove(0)).join("run.json"));
        let mut record: serde_json::Value = serde_json::from_str(&record).unwrap();
        let groups: Vec<PathBuf> = serde_json::from_value(record["groups"].take()).unwrap();
        let Some(group) = groups.first() else {
            return live.0.wait_for_stderr("total memory limit");
        };
        // As another sandbox of the same owner has in the moment before its runtime joins.
        let waiting = group.with_extension("ab");
        fs::create_dir(&waiting).unwrap();
        world.run(&["mcp-sweep"]).ok();
        assert!(waiting.exists());

        signal(live.0.pid(), SIGKILL);
        live.0.wait();
        fs::remove_dir_all(&world.run_folder).unwrap();
        eventually("the groups are gone", || {
            world.run(&["mcp-sweep"]).ok();
            !groups.iter().chain([&waiting]).any(|group| group.exists())
        });
    });
}

#[test]
fn old_logs_go_and_a_live_sessions_log_stays() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        world.approved_mock("mock", json!({}), "");
        let logs = || {
            world
                .data
                .join("log")
                .read_dir()
                .unwrap()
                .map(|it| it.unwrap().path())
                .collect::<Vec<_>>()
        };
        let ended = logs();
        let mut client = world.session(&["mock"]);
        client.tool_names();
        assert_lacks(&world.run(&["mcp-sweep", "--logs-older-than", "30d"]).ok().stdout, "log/");

        let long_ago = SystemTime::now() - Duration::from_secs(31 * 86_400);
        logs().iter().for_each(|log| File::open(log).unwrap().set_modified(long_ago).unwrap());
        world
            .run(&["mcp-sweep", "--logs-older-than", "30d", "--format", "text"])
            .ok()
            .prints("removed log");
        assert!(!logs().is_empty() && ended.iter().all(|log| !log.exists()));
        world.run(&["mcp-sweep", "--logs-older-than", "soon"]).exits(2);
    });
}
