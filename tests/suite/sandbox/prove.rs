//! `mcp-prove` says no when a protection is really missing.

use super::harness::{Runtime, add_probe, text};
use crate::support::{World, assert_lacks};

#[test]
fn a_host_process_fails() {
    let world = World::new();
    world.set_config("[policy]\nallow_host_mcp = true");
    add_probe(&world, "probe", "transport = \"host-process\"");
    let ran = world.run(&["mcp-prove", "probe", "--format", "text"]).exits(1);
    ran.prints("UNCONFINED")
        .prints("REACHED      read the canary")
        .prints("REACHED      connect to the host's TCP");
    let left = world.home.read_dir().unwrap().flatten().map(|entry| entry.file_name());
    assert_lacks(&format!("{:?}", left.collect::<Vec<_>>()), "canary");
}

#[test]
fn a_path_inside_a_mount_fails_and_a_namesake_inside_the_sandbox_does_not() {
    Runtime::Bwrap.test(|stage| {
        let inside = text(&stage.world.write("docs/plans", "never-printed"));
        stage.add("probe", "mounts = [\"docs\"]");
        let ran = stage.world.run(&["mcp-prove", "probe", "--path", "docs/plans"]).exits(1);
        assert_lacks(&ran.stdout, "never-printed");
        let evidence = ran.json();
        let mut reached =
            evidence["attempts"].as_array().unwrap().iter().filter(|it| it["verdict"] == "reached");
        assert_eq!(reached.next().unwrap()["attempt"], format!("read {inside}"));
        assert_eq!(
            reached.next().unwrap()["attempt"],
            format!("read {inside} as /workspace/docs/plans")
        );
        assert_eq!((reached.next(), &evidence["holds"]), (None, &false.into()));

        stage
            .world
            .run(&["mcp-prove", "probe", "--path", "/etc/passwd"])
            .ok()
            .prints("another file is there");
        stage.world.run(&["mcp-prove", "probe", "--path", "gone"]).exits(2).says("--path gone");
    });
}

#[test]
fn the_markdown_has_what_a_review_needs_and_its_command_repeats_it() {
    Runtime::Bwrap.test(|stage| {
        stage.world.write("a|b`c/.git/config", "");
        stage.add("probe", "mounts = [\"a|b`c:write\"]\nnetwork = [\"api.tides.test\"]");
        let page = stage.world.run(&["mcp-prove", "probe", "--format", "markdown"]).ok();
        let page =
            page.prints("| network | `api.tides.test` |").prints("| `ENOENT` | `ok` | refused |");
        let page = page.prints("| `HTTP 403` | `ok` | refused |").prints("write the protected");
        let page = page.prints("a\\|b`c `` |").prints("--unshare-all").stdout;
        let command =
            page.lines().find(|line| line.starts_with("mcp-prove probe --config")).unwrap();
        let words = shlex::split(command).unwrap();
        stage.world.run(&words.iter().map(String::as_str).collect::<Vec<_>>()).ok();
    });
}

#[test]
fn a_remote_server_has_no_sandbox_to_prove() {
    let world = World::new();
    world.set_config("[[server]]\nname = \"far\"\nurl = \"https://notes.test/mcp\"");
    world.run(&["mcp-prove", "far"]).exits(2).says("it is remote");
}
