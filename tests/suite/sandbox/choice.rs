//! Which runtime a server gets, and that a failure never leads to less confinement.

use std::path::PathBuf;

use super::harness::{Probe, Runtime, add_probe, text};
use crate::support::machine::BLOCKED_BWRAP;
use crate::support::{Run, World, assert_has, assert_lacks, example_path};

/// A `PATH` with a `bwrap` that behaves as `script` says, before the usual programs.
fn path_with_bwrap(world: &World, folder: PathBuf, script: &str) -> String {
    world.write_script(folder.join("bwrap"), script);
    format!("{}:/usr/bin:/bin", folder.display())
}

#[test]
fn blocked_namespaces_lead_to_landlock_or_to_a_refusal_that_names_the_fix() {
    Runtime::Landlock.test(|stage| {
        let world = &stage.world;
        world.write("out/file", "");
        let path = path_with_bwrap(world, world.root.join("bin"), BLOCKED_BWRAP);
        let marks = format!(
            "mounts = [\"out:write\"]\nargs = ['[\"write\", {:?}]']",
            stage.path("out/marker")
        );
        add_probe(world, "asks", &format!("{marks}\nruntime = \"bwrap\""));
        add_probe(world, "hides", &format!("{marks}\nhide = [\".env\"]"));
        add_probe(world, "plain", &marks);
        let run = |words: &[&str]| world.command(words).env("PATH", &path).run();

        for name in ["asks", "hides"] {
            run(&["mcp-run", name])
                .exits(125)
                .says("may not make user namespaces")
                .says("`mcp-trust doctor` prints the fix")
                .says("landlock");
            assert!(!world.workspace.join("out/marker").exists());
        }
        assert_eq!(run(&["mcp-run", "--print", "plain"]).ok().json()["runtime"], "landlock");
        run(&["mcp-run", "plain"]).ok().says("confined by landlock").says("uid map");
        assert!(world.workspace.join("out/marker").exists());
        // Asking the machine's own podman would leave its pause process behind.
        world.write_script(world.root.join("bin/podman"), "exit 1");
        let findings = run(&["mcp-trust", "doctor"]).json();
        let bwrap = findings.as_array().unwrap().iter().find(|it| it["check"] == "bwrap");
        assert!(bwrap.unwrap()["fix"].is_string(), "{findings}");
    });
}

#[test]
fn with_no_bwrap_installed_the_built_in_runtime_serves() {
    Runtime::Landlock.test(|stage| {
        add_probe(&stage.world, "probe", "");
        let ran = stage.world.command(&["mcp-run", "probe"]).env("PATH", "/nowhere").run();
        assert_lacks(&ran.ok().says("confined by landlock").stderr, "bwrap");
    });
}

#[test]
fn a_good_start_runs_bwrap_once_and_a_failing_server_is_not_run_again() {
    Runtime::Bwrap.test(|stage| {
        let (world, bwrap) = (&stage.world, which::which("bwrap").unwrap());
        world.write("out/runs", "");
        let record = stage.path("starts");
        let script =
            format!("/usr/bin/env >>{record}; echo started >>{record}; exec {bwrap:?} \"$@\"");
        let path = path_with_bwrap(world, world.root.join("bin"), &script);
        add_probe(world, "probe", "mounts = [\"out:write\"]");
        let fails = "echo ran >>out/runs; echo 'bwrap: setting up uid map' >&2; exit 1";
        world
            .command(&["mcp-run", "probe", "--exec", "sh", "-c", fails])
            .env("PATH", path)
            .run()
            .exits(1);
        assert_eq!(world.read("out/runs"), "ran\n");
        assert_eq!(world.read("starts").matches("started").count(), 1);
        assert_lacks(&world.read("starts"), "HOME=");
    });
}

#[test]
fn an_old_bwrap_serves_without_a_tmp_limit_unless_one_is_set() {
    Runtime::Bwrap.test(|stage| {
        let (world, bwrap) = (&stage.world, which::which("bwrap").unwrap());
        let script = format!(
            "case \"$*\" in *--size*) echo 'bwrap: Unknown option --size' >&2; exit 1; esac\nexec {bwrap:?} \"$@\""
        );
        let path = path_with_bwrap(world, world.root.join("bin"), &script);
        stage.add("usual", "");
        stage.add("strict", "tmp = \"8MiB\"");
        let run = |name| world.command(&["mcp-run", name]).env("PATH", &path).run();
        run("usual").ok().says("confined by bwrap").says("tmp limit");
        run("strict").exits(125).says("cannot enforce `tmp`");
    });
}

#[test]
fn no_flag_is_passed_that_bwrap_0_4_lacks() {
    Runtime::Bwrap.test(|stage| {
        stage.add("probe", "");
        let argv = stage.world.run(&["mcp-run", "--print", "probe"]).ok().stdout;
        for flag in ["--clearenv", "--perms", "--chmod", "--disable-userns", "--argv0"] {
            assert_lacks(&argv, flag);
        }
    });
}

#[test]
fn a_bwrap_that_the_server_could_have_written_is_never_run() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        let path = path_with_bwrap(
            world,
            world.workspace.join("out/bin"),
            &format!("touch {}", stage.path("ran")),
        );
        stage.add("probe", "mounts = [\"out:write\"]");
        world.command(&["mcp-run", "probe"]).env("PATH", path).run().ok().says("confined by bwrap");

        // Nor for another server, nor by way of a link that leads out of the mount.
        stage.add("other", "");
        path_with_bwrap(
            world,
            world.root.join("elsewhere"),
            &format!("touch {}", stage.path("ran")),
        );
        std::os::unix::fs::symlink(world.root.join("elsewhere"), stage.path("out/linked")).unwrap();
        let path = format!("{}:{}:/usr/bin:/bin", stage.path("out/bin"), stage.path("out/linked"));
        world.command(&["mcp-run", "other"]).env("PATH", path).run().ok().says("confined by bwrap");
        assert!(!world.workspace.join("ran").exists());
    });
}

#[test]
fn a_folder_swapped_after_the_check_is_not_used() {
    Runtime::Bwrap.test(|stage| {
        let (world, bwrap) = (&stage.world, which::which("bwrap").unwrap());
        world.write("docs/page", "");
        let (docs, home) = (stage.path("docs"), text(&world.home));
        let script =
            format!("/bin/mv {docs} {docs}-old; /bin/ln -s {home} {docs}; exec {bwrap:?} \"$@\"");
        let path = path_with_bwrap(world, world.root.join("bin"), &script);
        stage.add("probe", "mounts = [\"docs\"]\nargs = ['[\"uid\"]']");
        let ran = world.command(&["mcp-run", "probe"]).env("PATH", path).run();
        assert_eq!(ran.exits(125).says("is not what was checked").stdout, "");
    });
}

#[test]
fn where_no_route_can_be_added_names_get_loopback_addresses() {
    Runtime::Bwrap.test(|stage| {
        let (world, bwrap) = (&stage.world, which::which("bwrap").unwrap());
        let tried = world.root.join("tried");
        let script = format!(
            "[ -e {tried:?} ] && exec {bwrap:?} \"$@\"\n: > {tried:?}\n\
             echo 'mcp-init cannot add a route: Operation not permitted' >&2; exit 1"
        );
        stage.add("probe", "network = [\"api.tides.test\"]");
        let mut run = world.command(&["mcp-run", "probe"]);
        run.env("PATH", path_with_bwrap(world, world.root.join("bin"), &script));
        assert_has(&Probe::of(run).can(&["read", "/etc/hosts"]), "\n127.77.0.1 api.tides.test");
    });
}

#[test]
fn a_runtime_that_hangs_is_given_up_on() {
    let world = World::new();
    let path = path_with_bwrap(&world, world.root.join("bin"), "exec /bin/sleep 90");
    add_probe(&world, "probe", "runtime = \"bwrap\"\nstart_timeout = 0.2");
    world
        .command(&["mcp-run", "probe"])
        .env("PATH", path)
        .run()
        .exits(125)
        .says("`start_timeout` ran out");
}

#[test]
fn a_host_process_needs_the_policy_and_is_called_unconfined() {
    let world = World::new();
    let canary = text(&world.write(world.home.join("canary"), "tweet"));
    add_probe(&world, "probe", "transport = \"host-process\"");
    world.run(&["mcp-run", "probe"]).exits(125).says("allow_host_mcp");

    world.set_config(&format!("[policy]\nallow_host_mcp = true\n{}", world.read(&world.config)));
    let mut command = world.command(&["mcp-run", "probe"]);
    command.env("PROBE_HOST", "private");
    let mut probe = Probe::of(command);
    assert_eq!(probe.can(&["read", &canary]), "tweet");
    probe.cannot(&["env", "PROBE_HOST"], "ENOENT");
    probe.can(&["env", "HOME"]);
    probe.0.wait_for_stderr("UNCONFINED");
}

#[test]
fn print_gives_the_argv_from_a_name_or_a_spec_and_starts_nothing() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        world.write("out/file", "");
        add_probe(world, "probe", "mounts = [\"out:write\"]\nargs = [\"${workspace}/x\"]");
        let printed = world.run(&["mcp-run", "--print", "probe"]).ok().json();
        let spec = world.run(&["mcp-trust", "show", "probe"]).ok().stdout;
        assert_eq!(world.command(&["mcp-run", "--print", "-"]).run_with(spec).ok().json(), printed);
        assert_eq!(printed["runtime"], "bwrap");
        assert_eq!(
            printed["command"],
            serde_json::json!([example_path("sandbox-probe"), stage.path("x")])
        );
        for flag in
            ["--unshare-all", "--as-pid-1", "--die-with-parent", "--new-session", "--remount-ro"]
        {
            assert_has(&printed["argv"].to_string(), flag);
        }
        assert!(!world.data.join("homes").exists());
    });
}

#[test]
fn its_own_failures_are_125_with_an_event() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        stage.add("probe", "");
        world.run(&["mcp-run", "missing"]).exits(125).says("missing");
        let ran = world.run(&["mcp-run", "probe", "--events-fd", "1", "--exec", "no-such-program"]);
        let events = ran.exits(125).json_lines();
        assert_eq!(events[0]["event"], "runtime.started");
        assert_eq!(events[1]["event"], "step.failed");
        assert_has(
            &events[1].to_string(),
            "cannot start `no-such-program` in the sandbox (its PATH is ",
        );
    });
}

#[test]
fn an_unbound_host_stops_the_start() {
    let world = World::new();
    world.set_config(
        "[[credential]]\nname = \"k\"\nsource = \"env:PATH\"\n\
         [[binding]]\nclass = \"k\"\nhost = \"a.test\"\npositions = [\"env:KEY\"]",
    );
    let keys = "network = [\"a.test\", \"b.test\"]\ncredential = \"k\"\nposition = \"env:KEY\"";
    add_probe(&world, "probe", &format!("{keys}\nargs = ['[\"uid\"]']"));
    assert_eq!(world.run(&["mcp-run", "probe"]).exits(125).says("b.test").stdout, "");
}
