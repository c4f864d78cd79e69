//! Real images, from a real registry.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::with_each_engine;
use crate::packages::real::trust;
use crate::sandbox::harness::{Probe, Runtime, Stage, text};
use crate::support::{Run, assert_has, is_root, rig, text_of};

const FILESYSTEM: &str = "npm:@modelcontextprotocol/server-filesystem@2026.8.31";

fn choose_engine(stage: &Stage) {
    stage.world.set_config(&format!("[mcp]\nengine = {:?}", stage.runtime.name()));
}

#[test]
#[ignore = "needs scripts/test"]
fn an_image_with_no_shell_and_no_libc_is_added_and_updated_by_tag() {
    with_each_engine(|stage| {
        let (world, pinned) = (&stage.world, stage.runtime.image("bare"));
        choose_engine(stage);
        let tag = format!("{}:1", pinned.split_once('@').unwrap().0);
        world.run(&["mcp-trust", "add", "bare", "--image", &tag, "--yes", "--read", "*"]).ok();
        assert_has(&world.read(&world.config), &pinned);
        assert_eq!(text_of(&world.session(&["bare"]).call("greet", json!({}))), "hello world");

        let evidence = world.run(&["mcp-prove", "bare"]).ok().json();
        assert_eq!(evidence["runtime"], stage.runtime.name());
        assert_eq!(
            evidence["uid"],
            if is_root() { 65534 } else { nix::unistd::geteuid().as_raw() }
        );

        world.run(&["mcp-trust", "update", "bare", "2", "--yes"]).ok();
        assert_eq!(text_of(&world.session(&["bare"]).call("greet", json!({}))), "ahoy world");
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn command_replaces_the_entrypoint_and_args_the_images_command() {
    with_each_engine(|stage| {
        choose_engine(stage);
        let cases = [
            ("args = [\"moon\"]\nenv = { GREETING = \"bye\" }", "\"bye moon\""),
            ("command = [\"/server\", \"own\"]", "\"hello own\""),
        ];
        for (index, (keys, expected)) in cases.into_iter().enumerate() {
            let (name, image) = (format!("case{index}"), stage.runtime.image("bare"));
            stage
                .world
                .add_config(&format!("[[server]]\nname = {name:?}\nimage = {image:?}\n{keys}"));
            let call = "{\"id\":1,\"method\":\"tools/call\"}\n";
            stage.world.command(&["mcp-run", &name]).run_with(call).ok().prints(expected);
        }
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn an_images_logs_go_to_its_home() {
    Runtime::Podman.test(|stage| {
        choose_engine(stage);
        let image = stage.runtime.image("node");
        stage.world.add_config(&format!("[[server]]\nname = \"a\"\nimage = {image:?}\n"));
        let script = "echo high > a.log; echo low > /var/log/a/b; echo > a.db || echo $HOME/logs/*";
        let ran = stage.world.run(&["mcp-run", "a", "--exec", "sh", "-c", script]).ok();
        ran.prints("/logs/a.log /.mcp-confine/home/logs/b").says("Read-only file system");
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_real_npm_server_runs_from_an_image_and_from_a_base_image() {
    Runtime::Podman.test(|stage| {
        let world = &stage.world;
        let [image, _] = [Runtime::Podman, Runtime::Docker].map(|engine| engine.image("node"));
        let page = text(&world.write("docs/a.md", "calm sea"));
        let add = |name, source: &[&str]| {
            let rest = ["--mount", "docs", "--accept-hints", "--yes", "--", "${workspace}/docs"];
            trust(world, &[&["add", name], source, &rest].concat()).ok();
        };
        let read = |name, engine: &str| {
            trust(world, &["approve", name, "--yes"]).ok();
            let ran = world.call(name, "read_text_file", json!({"path": page}));
            ran.ok().prints("calm sea").says(&format!("confined by {engine}"));
        };
        // Each is added under one engine, which starts it, and is called under the other.
        choose_engine(stage);
        add("whole", &["--image", &image]);
        world.edit_config("\"podman\"", "\"docker\"");
        read("whole", "docker");
        add("based", &["--package", FILESYSTEM, "--base-image", &image]);
        world.edit_config("\"docker\"", "\"podman\"");
        read("based", "podman");
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_digest_that_differs_is_refused_and_never_pulled() {
    with_each_engine(|stage| {
        let (world, pinned) = (&stage.world, stage.runtime.image("bare"));
        choose_engine(stage);
        let other = format!("{}@sha256:{}", pinned.split_once('@').unwrap().0, "1".repeat(64));
        world.add_config(&format!("[[server]]\nname = \"other\"\nimage = {other:?}"));
        world
            .run(&["mcp-run", "other"])
            .exits(125)
            .says("it does not have")
            .says("`mcp-trust pull other`");
        assert_ne!(world.run(&["mcp-trust", "pull", "other"]).says("could not pull").code, Some(0));
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_real_pypi_server_runs_from_a_base_image() {
    Runtime::Podman.test(|stage| {
        let (world, image) = (&stage.world, stage.runtime.image("python"));
        let source = ["--package", "pypi:mcp-server-time==2026.10.19", "--base-image", &image];
        trust(world, &[&["add", "time", "--yes", "--read", "*"], &source[..]].concat()).ok();
        let ran = world.call("time", "get_current_time", json!({"timezone": "Asia/Tokyo"}));
        ran.ok().prints("+09:00").says("confined by podman");
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_chosen_uid_is_the_person_outside_or_the_start_is_refused() {
    with_each_engine(|stage| {
        let (world, own) = (&stage.world, nix::unistd::geteuid().as_raw());
        let written = world.write("out/file", "").with_file_name("new");
        let can_map = stage.runtime == Runtime::Podman && !is_root();
        for uid in [0, 4321] {
            let name = format!("as{uid}");
            stage.add(&name, &format!("uid = {uid}\nmounts = [\"out:write\"]"));
            let mut probe = Probe::of(world.command(&["mcp-run", &name]));
            if can_map || uid == own {
                assert_eq!(probe.can(&["uid"]), uid.to_string());
                assert_has(&probe.can(&["read", "/proc/self/status"]), "CapPrm:\t0000000000000000");
                probe.can(&["write", &text(&written)]);
                assert_eq!(written.metadata().unwrap().uid(), own);
                fs::remove_file(&written).unwrap();
            } else {
                assert_eq!(probe.0.wait(), Some(125));
                probe.0.wait_for_stderr(&format!("set `uid = {own}`"));
            }
        }
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn the_keys_that_podman_gives_every_container_are_withheld() {
    Runtime::Podman.test(|stage| {
        let (world, image) = (&stage.world, stage.runtime.image("base"));
        world.write("subscription/key", "the host's");
        let settings = world.write("mounts.conf", stage.path("subscription") + ":/run/secrets");
        let script =
            format!("exec {:?} --default-mounts-file {settings:?} \"$@\"", rig("bin/podman"));
        let podman = world.write_script(world.root.join("bin/podman"), &script);
        let control = ["run", "--rm", "--network=none", &image, "cat", "/run/secrets/key"];
        world.program(&podman).args(control).run().prints("the host's");

        stage.add("probe", "");
        let mut command = world.command(&["mcp-run", "probe"]);
        command.env("PATH", format!("{}:/usr/bin:/bin", world.root.join("bin").display()));
        Probe::of(command).cannot(&["read", "/run/secrets/key"], "ENOENT");
    });
}
