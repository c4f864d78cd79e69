//! The built-in runtime: the isolation suite, and what it must refuse because it cannot enforce it.

use std::os::unix::fs::MetadataExt;

use super::harness::{Probe, Runtime, kernel, text};
use crate::support::Run;

macro_rules! landlock_suite {
    () => {
        $crate::sandbox::isolation_suite!(Landlock);
        $crate::sandbox::suite_of! {Landlock;
            broker::signals_reach_its_own_processes_and_no_others,
            broker::no_abstract_socket_of_the_host_is_reached,
            broker::an_address_that_changes_during_connect_reaches_only_listed_ports,
        }
    };
}

landlock_suite!();

mod at_landlock_4 {
    landlock_suite!();
}

#[test]
fn entries_that_it_cannot_wholly_enforce_are_refused() {
    Runtime::Landlock.test(|stage| {
        stage.world.write("repo/.git/config", "");
        stage.world.write("out/kept/file", "");
        stage.world.write("keys/token", "");
        stage.world.set_config(&format!(
            "[[credential]]\nname = \"k\"\nsource = \"file:{}\"",
            stage.path("keys/token")
        ));
        let cases = [
            ("mounts = [\"repo:write\"]", ".git/config read-only inside a writable mount"),
            (
                "mounts = [\"out:write\", \"out/kept\"]",
                "out/kept read-only inside a writable mount",
            ),
            ("mounts = [\"keys\"]", "cannot hide"),
            ("tmp = \"8MiB\"", "cannot enforce `tmp` = 8 MiB"),
        ];
        for (index, (keys, reason)) in cases.into_iter().enumerate() {
            let name = format!("case{index}");
            stage.add(&name, keys);
            stage.world.run(&["mcp-run", &name]).exits(125).says(reason);
        }
    });
}

#[test]
fn it_has_no_real_sockets_and_of_proc_only_its_own() {
    Runtime::Landlock.test(|stage| {
        let mut probe = stage.start("");
        let mut control = stage.unconfined();
        for family in [libc::AF_UNIX, libc::AF_NETLINK] {
            probe.cannot_unlike(&mut control, &["socket", &family.to_string(), "2"], "EPERM");
        }
        for family in [libc::AF_INET, libc::AF_INET6].map(|it| it.to_string()) {
            for kind in ["1", "2"] {
                assert_eq!(probe.can(&["socket", &family, kind]), libc::AF_UNIX.to_string());
                assert_eq!(control.can(&["socket", &family, kind]), family);
            }
        }
        probe.cannot_unlike(&mut control, &["listen", "127.0.0.1:0"], "EPERM");
        probe.can(&["read", "/proc/self/maps"]);
        probe.cannot_unlike(&mut control, &["list", "/proc"], "EACCES");
        probe.cannot_unlike(&mut control, &["list", "/tmp"], "EACCES");
        probe.0.wait_for_stderr("tmp limit");
    });
}

#[test]
fn modes_are_brokered_without_set_id_bits() {
    Runtime::Landlock.test(|stage| {
        let file = stage.world.write("out/tool", "");
        let mut probe = stage.start("mounts = [\"out:write\"]");
        probe.can(&["fchmod", &text(&file), "640"]);
        assert_eq!(file.metadata().unwrap().mode() & 0o7777, 0o640);
        let relative = format!("cd {} && chmod 4755 tool && touch -h tool", stage.path("out"));
        assert_eq!(probe.can(&["run", "sh", "-c", &relative]), "");
        assert_eq!(file.metadata().unwrap().mode() & 0o7777, 0o755);
        probe.cannot(&["chmod", &stage.path("out/missing"), "600"], "ENOENT");
        probe.cannot_unlike(
            &mut stage.unconfined(),
            &["chmod", &stage.path("out/.."), "700"],
            "EPERM",
        );
    });
}

#[test]
fn node_and_git_start_although_the_hosts_settings_are_closed() {
    Runtime::Landlock.test(|stage| {
        let mut probe = stage.start("");
        let commit = "git init -q r && cd r && echo a >a && git add a && \
                      git -c user.name=a -c user.email=a@a.test commit -qm a && git log --format=%s";
        assert_eq!(probe.can(&["run", "sh", "-c", commit]), "a\n");
        if let Ok(printed) = probe.tries(&["run", "node", "-p", "crypto.randomUUID().length"]) {
            assert_eq!(printed, "36\n");
        }
    });
}

#[test]
fn an_older_level_refuses_the_landlock_runtime() {
    Runtime::Landlock.test(|stage| {
        stage.add("probe", "");
        let at = |level| {
            let mut command = stage.world.command(&["mcp-prove", "probe"]);
            command.env("MCP_CONFINE_LANDLOCK_LEVEL", level).run()
        };
        for level in ["0", "1", "3"] {
            at(level).exits(2).says(&format!(
                "needs Landlock level 4 (Linux 6.7), and this kernel gives {level}"
            ));
        }
        assert_eq!(at("4").ok().json()["landlock_level"], 4);
        if kernel() >= (6, 12) {
            assert_eq!(at("6").ok().json()["landlock_level"], 6);
        }
    });
}

#[test]
fn under_bwrap_an_older_level_still_confines_and_names_the_gap() {
    Runtime::Bwrap.test(|stage| {
        stage.world.write("out/a/file", "");
        stage.add("probe", "mounts = [\"out:write\"]");
        for level in ["0", "1", "2", "3", "4", "6", "8"] {
            let command = |name| {
                let mut command = stage.world.command(&[name, "probe"]);
                command.env("MCP_CONFINE_LANDLOCK_LEVEL", level);
                command
            };
            let evidence = command("mcp-prove").run().ok().json();
            let attempts = evidence["attempts"].as_array().unwrap();
            let gaps: Vec<_> = attempts.iter().filter(|it| it["verdict"] == "known-gap").collect();
            assert!(
                gaps.len() == 1 && gaps[0].to_string().contains("Unix socket"),
                "{level}: {gaps:?}"
            );

            let mut probe = Probe::of(command("mcp-run"));
            probe.can(&["rename", "out/a/file", "out/file"]);
            probe.can(&["rename", "out/file", "out/a/file"]);
            probe.0.wait_for_stderr("ban on Unix sockets in mounts");
        }
    });
}
