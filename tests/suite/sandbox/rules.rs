//! Mounts that are refused, and what git gets.

use std::fs;
use std::os::unix::fs::symlink;

use super::harness::{Probe, Runtime, add_probe};
use crate::support::{Run, World, command_path};

#[track_caller]
fn assert_refused(world: &World, keys: &str, reason: &str) {
    let config = world.read(&world.config);
    add_probe(world, "probe", keys);
    world.run(&["mcp-run", "probe"]).exits(125).says(reason);
    world.set_config(&config);
}

#[test]
fn dangling_and_escaping_links_are_refused_by_name() {
    let world = World::new();
    world.write(world.home.join("project-other/file"), "");
    world.write("file", "");
    world.write("private/file", "");
    world.write("drafts/file", "");
    for (link, target) in
        [("old", "gone"), ("out", "../project-other"), ("drafts/next", "../private")]
    {
        symlink(target, world.workspace.join(link)).unwrap();
    }
    assert_refused(
        &world,
        "mounts = [\"old\"]",
        "the mount `old`: it is a link to gone, which does not exist",
    );
    assert_refused(&world, "mounts = [\"out\"]", "the mount `out`: it leads out of the workspace");
    assert_refused(&world, "mounts = [\"new:write\"]", "does not exist; make the folder");
    assert_refused(&world, "mounts = [\"file\"]", "is not a folder");
    assert_refused(
        &world,
        "mounts = [\"drafts:write\", \"drafts/next\"]",
        "which the server could change",
    );
    assert!(!world.workspace.join("new").exists());
}

#[test]
fn the_home_the_system_and_secret_folders_are_never_mounted() {
    let world = World::new();
    for folder in [".ssh/keys", ".config/gh", ".local/bin", "backup/.gnupg", "dotfiles/aws"] {
        fs::create_dir_all(world.home.join(folder)).unwrap();
    }
    fs::create_dir_all(world.data.join("homes")).unwrap();
    symlink(world.home.join(".ssh"), world.home.join("innocent")).unwrap();
    symlink("dotfiles/aws", world.home.join(".aws")).unwrap();
    for (mount, reason) in [
        ("/", "holds the home"),
        ("~", "holds the home"),
        (world.root.to_str().unwrap(), "holds the home"),
        ("~/.local", "data folder"),
        ("~/.local/share/mcp-confine/homes", "data folder"),
        (world.run_folder.to_str().unwrap(), "run folder"),
        ("/etc", "system's own folders"),
        ("/proc/sys", "system's own folders"),
        ("/var/lib", "system's own folders"),
        ("~/.ssh/keys", ".ssh holds secrets"),
        ("~/innocent", ".ssh holds secrets"),
        ("~/.config", "holds secrets"),
        ("~/backup/.gnupg", ".gnupg holds secrets"),
        ("~/dotfiles", ".aws holds secrets"),
        ("~/.local/bin:write", "this machine runs what is in"),
    ] {
        assert_refused(&world, &format!("host_mounts = [{mount:?}]"), reason);
    }
    world.add_config("[[server]]\nname = \"code\"\npath = \"~/.ssh\"\ncommand = [\"sh\"]");
    world.run(&["mcp-run", "code"]).exits(125).says(".ssh holds secrets");
    add_probe(&world, "here", "mounts = [\".\"]");
    world.run(&["mcp-run", "here", "--workspace", ".."]).exits(125).says("holds the home");
}

#[test]
fn secrets_are_found_behind_a_linked_folder_of_settings() {
    let world = World::new();
    world.write(world.home.join("dotfiles/config/gh/hosts.yml"), "");
    fs::rename(world.config.parent().unwrap(), world.home.join("dotfiles/config/mcp-confine"))
        .unwrap();
    fs::remove_dir(world.home.join(".config")).unwrap();
    symlink("dotfiles/config", world.home.join(".config")).unwrap();
    assert_refused(&world, "host_mounts = [\"~/dotfiles/config/gh\"]", ".config/gh holds secrets");
    assert_refused(&world, "host_mounts = [\"~/dotfiles\"]", "holds secrets");
}

#[test]
fn a_mount_inside_what_the_host_runs_cannot_be_writable() {
    let world = World::new();
    for file in [".git/hooks/a", ".vscode/a", ".vscode/worktrees/a", "server/data/a"] {
        world.write(file, "");
    }
    world.set_config(&format!(
        "[[server]]\nname = \"b\"\npath = {:?}\ncommand = [\"b\"]",
        world.workspace.join("server")
    ));
    for mount in [".git/hooks", ".vscode", "server", "server/data"] {
        assert_refused(&world, &format!("mounts = [\"{mount}:write\"]"), "cannot be writable");
    }
}

#[test]
fn the_toolkit_stays_read_only_inside_a_project() {
    Runtime::Bwrap.test(|stage| {
        let toolkit = stage.world.workspace.join("build/tools");
        fs::create_dir_all(&toolkit).unwrap();
        let mut copy = stage.world.program("cp");
        copy.args(["mcp-run", "mcp-init"].map(command_path)).arg(&toolkit).run().ok();
        stage.add("probe", "mounts = [\".:write\"]");
        let mut command = stage.world.program(toolkit.join("mcp-run"));
        command.arg("probe");
        let mut probe = Probe::of(command);
        let mut control = stage.unconfined();
        probe.cannot_unlike(&mut control, &["write", "build/tools/mcp-guard"], "EROFS");
        probe.cannot_unlike(&mut control, &["rename", "build", "old"], "EBUSY");
    });
}

#[test]
fn a_server_cannot_write_the_lock_before_it_exists() {
    Runtime::Bwrap.test(|stage| {
        stage.add("probe", "mounts = [\".:write\"]");
        stage.world.write("mcp.toml", stage.world.read(&stage.world.config));
        let mut probe =
            Probe::of(stage.world.command(&["mcp-run", "probe", "--config", "mcp.toml"]));
        probe.cannot_unlike(&mut stage.unconfined(), &["write", "mcp.lock"], "EROFS");
        probe.0.wait_for_stderr("the mount `.` is read-only until");
    });
}

#[test]
fn git_commits_as_the_person_with_their_ignore_rules_and_cannot_write_a_hook() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        world.write(
            world.home.join(".gitconfig"),
            "[user]\nname = Test Person\n[include]\npath = more",
        );
        world.write(
            world.home.join("more"),
            "[user]\nemail = person@home.test\n[core]\nexcludesFile = ~/ignored",
        );
        world.write(world.home.join("ignored"), "*.secret\n");
        world.write(world.home.join("diary"), "dear diary");
        let git = |arguments: &[&str]| world.program("git").args(arguments).run().ok().stdout;
        git(&["init", "-q"]);
        git(&["config", "core.hooksPath", "scripts/hooks"]);
        git(&["config", "include.path", "../team"]);
        world.write("team", "");
        for file in ["notes", "key.secret", "scripts/hooks/README"] {
            world.write(file, "");
        }

        let mut probe = stage.start("mounts = [\".:write\"]");
        assert_eq!(probe.can(&["run", "sh", "-c", "git add -A && git commit -qm first"]), "");
        assert_eq!(
            git(&["log", "--format=%an %ae %cn"]),
            "Test Person person@home.test Test Person\n"
        );
        assert_eq!(git(&["ls-files"]), "notes\nscripts/hooks/README\nteam\n");
        let mut control = stage.unconfined();
        probe.cannot_unlike(&mut control, &["write", ".git/hooks/post-commit"], "EROFS");
        probe.cannot_unlike(&mut control, &["write", "scripts/hooks/post-commit"], "EROFS");
        probe.cannot_unlike(&mut control, &["open", "team"], "EROFS");
        drop(probe);

        // A repository may have been made by the server, so it does not get to name a file.
        git(&["config", "core.excludesFile", "~/diary"]);
        let mut probe = Probe::of(world.command(&["mcp-run", "probe"]));
        assert_eq!(probe.can(&["read", "/.mcp-confine/gitignore"]), "*.secret\n");
    });
}

#[test]
fn a_commondir_that_would_redirect_git_stops_the_server_and_is_put_aside() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        world.write(".git/config", "");
        stage.add("probe", "mounts = [\".:write\"]");
        let mut probe = Probe::of(world.command(&["mcp-run", "probe"]));
        // The control stands for a server that gets past the ban.
        probe.cannot_unlike(&mut stage.unconfined(), &["write", ".git/commondir"], "EROFS");
        assert_eq!(probe.0.wait(), Some(125));
        probe.0.wait_for_stderr("would make git run the server's hooks");
        assert!(!world.workspace.join(".git/commondir").exists());
        world.write(".git/commondir", "own");
        world.run(&["mcp-run", "probe"]).exits(125).says("git did not write it");
    });
}

#[test]
fn a_server_cannot_hide_a_repository_from_its_next_start() {
    Runtime::Bwrap.test(|stage| {
        let configs = [".git/modules/lib/one/config", "apps/web/.git/config"];
        configs.iter().for_each(|config| drop(stage.world.write(config, "")));
        let mut probe = stage.start("mounts = [\".:write\"]");
        probe.can(&["write", ".git/modules/lib/HEAD"]);
        probe.can(&["chmod", "apps", "0"]);
        drop(probe);

        let mut probe = Probe::of(stage.world.command(&["mcp-run", "probe"]));
        let _ = probe.tries(&["chmod", "apps", "700"]);
        configs.iter().for_each(|config| probe.cannot(&["write", config], "EROFS EACCES"));
        stage.world.program("chmod").args(["700", "apps"]).run().ok();
        configs.iter().for_each(|config| drop(stage.unconfined().can(&["open", config])));

        fs::create_dir_all(stage.path(&"decoy/".repeat(70))).unwrap();
        stage.world.run(&["mcp-run", "probe"]).ok().says("only 10000 folders and 64 levels of");
    });
}

#[test]
fn what_cannot_be_read_does_not_lose_its_protection_in_silence() {
    Runtime::Bwrap.test(|stage| {
        let world = &stage.world;
        let chmod = |mode, path| drop(world.program("chmod").args([mode, path]).run().ok());
        world.write(".git/config", "[core]\nhooksPath = target/closed/hooks");
        world.write(".git/hooks/pre-push", "");
        world.write("target/closed/hooks/pre-push", "");
        chmod("0", "target/closed");
        add_probe(world, "probe", "runtime = \"bwrap\"\nmounts = [\".:write\"]");
        let is_closed = fs::read_dir(stage.path("target/closed")).is_err();
        if is_closed {
            let mut probe = Probe::of(world.command(&["mcp-run", "probe"]));
            probe.cannot(&["chmod", "target/closed", "700"], "EROFS");
        } else {
            // Root sees the hooks from outside, and has no capabilities inside.
            world.run(&["mcp-run", "probe"]).exits(125).says("cannot be reached from inside");
        }
        chmod("700", "target/closed");

        // Git can run a linked hook from a folder that only root can list.
        chmod("300", ".git/hooks");
        let said = world.run(&["mcp-run", "probe"]).ok().stderr;
        assert_eq!(said.contains("hooks could not be searched for links"), is_closed, "{said}");
        chmod("700", ".git/hooks");

        world.write("sub/.git", format!("gitdir: ../store{}", "\n".repeat(5 << 20)));
        world.run(&["mcp-run", "probe"]).exits(125).says("cannot check git's");
    });
}

#[test]
fn a_repository_that_hangs_git_is_refused() {
    let world = World::new();
    world.program("git").args(["init", "-q"]).run().ok();
    world.write(".git/config", "[include]\npath = pipe");
    world.program("mkfifo").arg(".git/pipe").run().ok();
    assert_refused(&world, "mounts = [\".\"]", "git hangs on the config of");
}

#[test]
fn a_single_file_is_never_writable_hidden_in_the_home_or_among_secrets() {
    let world = World::new();
    for file in ["notes.md", ".netrc", ".ssh/id_ed25519", ".claude/.credentials.json"] {
        world.write(world.home.join(file), "");
    }
    symlink(".netrc", world.home.join("innocent")).unwrap();
    for (mount, why) in [
        ("~/notes.md:write", "can only be read"),
        ("~/.netrc", "hidden file"),
        ("~/innocent", "hidden file"),
        ("~/.ssh/id_ed25519", "holds secrets"),
        ("~/.claude/.credentials.json", "holds secrets"),
        ("/etc/passwd", "never mounted"),
    ] {
        assert_refused(&world, &format!("host_mounts = [{mount:?}]"), why);
    }
    world.write("docs/a.pem", "");
    let file = "host_mounts = ['~/project/docs/a.pem']";
    assert_refused(&world, &format!("{file}\nmounts = ['docs:write']"), "cannot be kept read-only");
    assert_refused(&world, &format!("{file}\nhide = ['*.pem']"), "narrow the glob");
}
