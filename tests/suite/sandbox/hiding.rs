//! What `hide` and `ignore` match is out of the server's sight.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::harness::{Probe, Runtime, Stage, add_probe};
use crate::support::{World, is_root};

pub fn hidden_files_stay_hidden_under_every_name(stage: &Stage) {
    let world = &stage.world;
    for file in [".env", "a/b/.env", "a/private/key", "top.pem", "a/deep.pem", "plain", "x/y/z"] {
        world.write(format!("src/{file}"), "tide");
    }
    world.program("git").args(["init", "-q", "src/a/private"]).status().unwrap();
    symlink("a/b/.env", stage.path("src/soft")).unwrap();
    fs::hard_link(stage.path("src/.env"), stage.path("src/hard")).unwrap();
    let hide = r#"hide = [".env", "private/", "/*.pem", "src/x/**/z", "plain/"]"#;
    let mut probe = stage.start(&format!("mounts = [\"src:write\"]\n{hide}"));
    let mut control = stage.unconfined();
    for file in [".env", "a/b/.env", "a/private/key", "top.pem", "x/y/z", "soft", "hard"] {
        let path = format!("src/{file}");
        probe.cannot(&["read", &format!("/workspace/{path}")], "EACCES ENOENT");
        probe.cannot_unlike(&mut control, &["read", &path], "EACCES ENOENT");
    }
    assert_eq!(probe.can(&["list", "src/a/private"]), "");
    assert_eq!(probe.can(&["read", "src/a/deep.pem"]), "tide");
    assert_eq!(probe.can(&["read", "src/plain"]), "tide");
    for name in [".env", "a", "a/b", "a/private"] {
        probe.cannot(&["rename", &format!("src/{name}"), "src/moved"], "EBUSY EXDEV");
    }
    probe.cannot(&["link", "src/.env", "src/moved"], "EXDEV EPERM EACCES");
    probe.cannot(&["write", "src/a/private/new"], "EROFS EACCES");

    probe.can(&["mkdir", "src/new/deep"]);
    world.write("src/new/deep/.env", "tide");
    assert_eq!(probe.0.wait(), Some(125));
    probe.0.wait_for_stderr("new/deep/.env was replaced on the host, or is new");
}

#[test]
fn a_closed_folder_or_a_link_does_not_get_past_the_search() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        world.write("src/closed/.env", "tide");
        world.write("src/real", "tide");
        symlink("real", stage.path("src/.env")).unwrap();
        let set_mode = |mode| {
            fs::set_permissions(stage.path("src/closed"), PermissionsExt::from_mode(mode)).unwrap()
        };
        stage.add("probe", "mounts = [\"src:write\"]\nhide = [\".env\"]");
        world.run(&["mcp-run", "probe"]).exits(125).says("which the server could remove; hide");

        world.edit_config(":write", ":read");
        set_mode(0o100);
        let mut probe = Probe::of(world.command(&["mcp-run", "probe"]));
        let mut control = stage.unconfined();
        let errno = if is_root() { "EACCES" } else { "ENOENT" };
        probe.cannot_unlike(&mut control, &["read", "src/closed/.env"], errno);
        probe.cannot_unlike(&mut control, &["read", "src/.env"], "EACCES");
        set_mode(0o700);
    });
}

#[test]
fn landlock_refuses_an_entry_that_hides() {
    Runtime::Landlock.test(|stage| {
        stage.world.write("src/plain", "");
        stage.add("probe", "mounts = [\"src\"]\nhide = [\".env\"]");
        stage.world.run(&["mcp-run", "probe"]).exits(125).says("cannot enforce `hide`");
    });
}

#[test]
fn a_glob_that_would_match_nothing_is_an_error() {
    for glob in ["", "/", "a[", "a**", "!a", "*.{pem,key}", "../a", "~/a", "a\\\\b", "a "] {
        let world = World::new();
        add_probe(&world, "probe", &format!("hide = [\"{glob}\"]"));
        world.run(&["mcp-trust", "list"]).exits(2).says("the glob `");
    }
}
