//! The built-in runtime: the isolation suite, and what it must refuse because it cannot enforce it.

use std::os::unix::fs::MetadataExt;

use super::harness::{Probe, Runtime, text};
use crate::support::Run;

super::isolation_suite!(Landlock);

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
            ("network = [\"api.tides.test\"]", "cannot give a server `network`"),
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
fn it_has_no_sockets_and_of_proc_only_its_own() {
    Runtime::Landlock.test(|stage| {
        let mut probe = stage.start("");
        let mut control = stage.unconfined();
        for family in [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK] {
            probe.cannot_unlike(&mut control, &["socket", &family.to_string(), "2"], "EPERM");
        }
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
        for level in ["0", "1", "4", "5"] {
            at(level).exits(2).says(&format!(
                "needs Landlock level 6 (Linux 6.12), and this kernel gives {level}"
            ));
        }
        assert_eq!(at("6").ok().json()["landlock_level"], 6);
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
