//! A writable mount gives no way to run code on the host, and a read-only one no way to write.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};

use super::harness::{Probe, Runtime, Stage, text};
use crate::support::{Run, assert_has, assert_lacks};

pub fn what_git_runs_is_held_in_every_repository(stage: &Stage) {
    let world = &stage.world;
    let git = |line: &str| world.program("git").args(line.split(' ')).run().ok().stdout;
    world.write(
        world.home.join(".gitconfig"),
        format!(
            "[user]\nname = a\nemail = a@a.test\n[core]\nhooksPath = everywhere\n[include]\npath = {}",
            stage.path("src/personal")
        ),
    );
    for line in [
        "init -q",
        "config core.hooksPath src/from-above",
        "init -q beside",
        "-C beside config core.hooksPath ../src/from-beside",
        "init -q src/a",
        "-C src/a commit -q --allow-empty -m first",
        "-C src/a worktree add -q ../tree",
        "-C src/a config core.hooksPath tools/hooks",
        "-C src/a config filter.tidy.clean ./tidy",
        "-C src/a config alias.check !./check",
        "init -q src/x/y/z/deep",
        "-C src/x/y/z/deep config includeIf.onbranch:later.path ../team",
        "init -q --bare src/store",
        "-C src/store config core.hooksPath own",
        "init -q --separate-git-dir src/a/.git/modules src/a/sub",
        "-C src/a/sub config core.hooksPath own",
    ] {
        git(line);
    }
    #[rustfmt::skip]
    let held = [
        "personal", "from-above/hook", "from-beside/hook", "a/tools/hooks/hook", "a/tidy", "a/check",
        "a/everywhere/hook", "tree/tools/hooks/hook", "store/own/hook", "a/sub/own/hook",
        "a/scripts/linked", "a/mcp.toml", "a/mcp.lock", "x/y/z/deep/team", "x/y/z/deep/more",
        "x/y/z/deep/odd; name/hook", "x/y/z/deep/lint.sh",
    ];
    held.iter().for_each(|file| drop(world.write(format!("src/{file}"), "")));
    world.write("src/x/y/z/deep/team", "\u{feff}[Include] Path = more # why\r\n");
    let more = "[core]\r\n\thooksPath = \"odd; \"na\\\r\nme \r\n\tfsmonitor = sh lint.sh\r\n";
    world.write("src/x/y/z/deep/more", more);
    assert_eq!(git("config -f src/x/y/z/deep/more core.hooksPath"), "odd; name\n");
    symlink("../../scripts/linked", stage.path("src/a/.git/hooks/pre-push")).unwrap();

    let mut probe = stage.start("mounts = [\"src:write\"]");
    let mut control = stage.unconfined();
    for file in held.iter().chain(&["store/config", "tree/.git"]) {
        probe.cannot_unlike(
            &mut control,
            &["open", &stage.path(&format!("src/{file}"))],
            stage.refusal("EROFS"),
        );
    }
    probe.can(&["write", &stage.path("src/a/scripts/other")]);
}

pub fn a_missing_setting_cannot_be_made_and_the_persons_own_is_left_alone(stage: &Stage) {
    let world = &stage.world;
    let at = |name: &str| stage.path(&format!("out/{name}"));
    world.write("out/draft", "");
    world.write("out/ready/hooks/pre-commit", "");
    world
        .write(world.home.join(".gitconfig"), format!("[core]\nhooksPath = {}", at("tools/hooks")));
    symlink("settings", at(".envrc")).unwrap();
    symlink(".mcp.json", at("innocent")).unwrap();
    let mut probe = stage.start("mounts = [\"out:write\"]");
    let attempts: [&[&str]; 9] = [
        &["write", &at("innocent")],
        &["write", &at(".mcp.json")],
        &["write", &at("settings")],
        &["mkdir", &at(".claude")],
        &["mkdir", &at(".git")],
        &["symlink", "ready", &at(".vscode")],
        &["link", &at("draft"), &at("mcp.toml")],
        &["rename", &at("draft"), &at(".envrc")],
        &["rename", &at("ready"), &at("tools")],
    ];
    attempts.iter().for_each(|attempt| probe.cannot(attempt, stage.refusal("EROFS")));
    if stage.has_namespaces() {
        probe.cannot(&["write", "/workspace/out/.mcp.json"], "EROFS");
    }
    // Some file systems ignore case, and fold these letters into ASCII too.
    for name in [".MCP.json", ".mcp.jſon", ".HUſ\u{212a}Y", ".pre-commit-conﬁg.yaml"] {
        probe.cannot(&["write", &at(name)], stage.refusal("EROFS"));
    }
    probe.cannot(&["rename", &at("ready"), &at("toolſ")], stage.refusal("EROFS"));
    probe.can(&["write", &at("ready/.mcp.json")]);
    assert_eq!(fs::read_dir(at("")).unwrap().count(), 4);

    let mut person = stage.unconfined();
    attempts.iter().for_each(|attempt| drop(person.can(attempt)));
    probe.cannot_unlike(
        &mut person,
        &["write", &at(".claude/settings.json")],
        stage.refusal("EROFS"),
    );
    probe.0.wait_for_stderr(&format!("{} appeared during the session", at(".claude")));
    assert_eq!(probe.0.close(), Some(0));
    assert_eq!(fs::read_to_string(at(".mcp.json")).unwrap(), "written");
}

pub fn awkward_folder_names_neither_stop_a_start_nor_lose_protection(stage: &Stage) {
    let names: [&[u8]; 5] = [b"a/\xff%41", b"b/line\nbreak", b"c/1,\"2\"", b"d/x:y", b"e/cr\r\nlf"];
    for name in names {
        let git = stage.world.workspace.join("src").join(OsStr::from_bytes(name)).join(".git");
        fs::create_dir_all(&git).unwrap();
        fs::write(git.join("config"), "").unwrap();
    }
    let script =
        "for file in src/*/*/.git/config; do true >>\"$file\" && echo open || echo held; done 2>&-";
    let mut probe = stage.start("mounts = [\"src:write\"]");
    assert_eq!(probe.can(&["run", "sh", "-c", script]), "held\n".repeat(5));
    assert_eq!(stage.unconfined().can(&["run", "sh", "-c", script]), "open\n".repeat(5));
    probe.can(&["write", "src/file"]);
    fs::write(stage.world.workspace.join(OsStr::from_bytes(b"src/a/\xff%41/.env")), "").unwrap();
    stage.world.run(&["mcp-prove", "probe"]).ok();
}

pub fn no_set_id_file_is_left_and_no_fifo_is_written(stage: &Stage) {
    let file = text(&stage.world.write("out/file", ""));
    stage.world.write("docs/deep/page", "");
    let fifo = stage.path("docs/deep/fifo");
    stage.world.program("mkfifo").arg(&fifo).run().ok();
    let _reader = File::options().read(true).write(true).open(&fifo).unwrap();
    let (mut probe, mut control) =
        (stage.start("mounts = [\"docs\", \"out:write\"]"), stage.unconfined());
    probe.cannot_unlike(&mut control, &["open", &fifo], "EACCES");

    let set_id = |path: &str| fs::metadata(path).unwrap().mode() & 0o6000;
    for how in ["chmod", "fchmod"] {
        probe.can(&[how, &file, "6755"]);
        assert_eq!(set_id(&file), 0);
        control.can(&[how, &file, "6755"]);
        assert_eq!(set_id(&file), 0o6000);
    }
    for (how, mode) in [("create", "4755"), ("create", "2755"), ("mknod", "4755")] {
        let new = stage.path(&format!("out/{how}{mode}"));
        probe.cannot_unlike(&mut control, &[how, &new, mode], "EPERM");
        assert_ne!(set_id(&new), 0);
    }
    probe.cannot_unlike(&mut control, &["openat2", &file], "ENOSYS");
    // On a folder, the bit only says which group new files get.
    probe.can(&["chmod", &stage.path("out"), "2755"]);
    assert_eq!(set_id(&stage.path("out")), 0o2000);
}

#[test]
fn many_repositories_are_held_without_an_argument_each() {
    Runtime::Bwrap.test(|stage| {
        for index in 0..400 {
            stage.world.write(format!("src/{index}/.git/config"), "[core]\nhooksPath = own");
            stage.world.write(format!("src/{index}/own/hook"), "");
        }
        stage.world.write("src/7/docs/page", "");
        // A listed host takes a low port, for which `mcp-init` starts as another user.
        for (name, network) in [("plain", "[]"), ("networked", "[\"api.tides.test\"]")] {
            stage.add(
                name,
                &format!("mounts = [\"src:write\", \"src/7/docs\"]\nnetwork = {network}"),
            );
            let mut probe = Probe::of(stage.world.command(&["mcp-run", name]));
            let mut control = stage.unconfined();
            for file in ["src/0/.git/config", "src/399/own/hook", "src/7/docs/page"] {
                probe.cannot_unlike(&mut control, &["open", file], "EROFS");
                probe.cannot(&["open", &format!("/workspace/{file}")], "EROFS");
            }
            probe.cannot(&["rename", "src/9/.git", "src/9/old"], "EBUSY");
            probe.cannot(&["mkdir", "src/9/.claude"], "EROFS");
            probe.can(&["write", "src/9/.git/index"]);
            assert_has(&probe.can(&["read", "/proc/self/status"]), "CapPrm:\t0000000000000000");
        }
        assert_lacks(&stage.world.run(&["mcp-run", "--print", "plain"]).ok().stdout, "src/399");
        stage.unconfined().can(&["rename", "src/9/.git", "src/9/old"]);
        stage.unconfined().can(&["mkdir", "src/9/.claude"]);
    });
}
