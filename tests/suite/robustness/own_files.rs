//! The toolkit's own files: damage is an error, an edit keeps the file, and no draft or home is left.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::PathBuf;
use std::thread;

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, fchmod, mkdirat};
use serde_json::json;

use crate::support::{Run, World, assert_has, example_path, is_root, need_program};

fn files_with(world: &World, text: &str) -> String {
    world.program("grep").args(["-rlF", text]).arg(&world.root).run().stdout
}

fn homes_of(world: &World, server: &str) -> PathBuf {
    let mut configs = fs::read_dir(world.data.join("homes").join(server)).unwrap();
    configs.next().unwrap().unwrap().path()
}

#[test]
fn a_damaged_record_of_writable_folders_stops_the_start() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let record = world.data.join("writable.jsonl");
    let whole = world.read(&record);
    for damage in [&b"garbage\n"[..], b"\xff\n", b"{\"format\":1,\"fol", b"{\"format\":2}\n"] {
        world.write(&record, damage);
        let ran = world.call("a", "echo", json!({})).says("writable.jsonl");
        assert_ne!(ran.code, Some(0));
    }
    // As release 0.1.0 left it after a full disk.
    world.write(&record, format!("\n{{\"format\":1,\"fol\n{whole}"));
    world.call("a", "echo", json!({})).ok();
}

#[test]
fn a_damaged_list_of_configs_stops_the_sweep_of_packages() {
    let world = World::new();
    let install = world.write(world.data.join("packages/0123/tree/file"), "");
    world.write(world.data.join("code/configs"), "{");
    world.run(&["mcp-sweep", "--packages"]).exits(2).says("code/configs is damaged");
    assert!(install.exists());
}

#[test]
fn a_dialog_program_that_a_server_could_have_written_is_never_run() {
    let world = World::new();
    let mock = world.approved_mock("a", json!({}), "");
    let question = world.root.join("question");
    let keep = world.write_script(world.root.join("keep"), &format!("cat > {question:?}"));
    world.set_config(&format!("[mcp]\nconfirm = [{keep:?}]\n{}", world.read(&world.config)));
    world.run(&["mcp-trust", "approve", "a", "--yes", "--write", "echo"]).ok();
    world.call("a", "echo", json!({})).ok();
    for (folder, code) in [(world.root.join("bin"), 0), (mock.folder, 2)] {
        world.write_script(folder.join("zenity"), "exit 0");
        let mut dialog = world.command(&["mcp-confirm", "--dialog"]);
        dialog.env("DISPLAY", ":none").env("PATH", folder);
        dialog.run_with(world.read(&question)).exits(code);
    }
}

#[test]
fn a_lock_on_the_configs_folder_holds_up_nothing() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let folder = File::open(world.config.parent().unwrap()).unwrap();
    folder.lock().unwrap();
    world.run(&["mcp-trust", "remove", "a"]).ok();
}

#[test]
fn edits_from_several_data_folders_lose_nothing() {
    let (world, names) = (&World::new(), ["a", "b", "c", "d"]);
    names.iter().for_each(|name| drop(world.approved_mock(name, json!({}), "")));
    thread::scope(|scope| {
        for name in names {
            let mut remove = world.command(&["mcp-trust", "remove", name]);
            scope.spawn(move || remove.env("MCP_CONFINE_DATA", world.root.join(name)).run().ok());
        }
    });
    assert!(!world.read(&world.config).contains("[[server]]"));
    assert!(!world.read(&world.lock).contains("manifest"));
}

#[test]
fn a_named_pipe_in_place_of_a_file_is_refused() {
    let world = World::new();
    for pipe in [&world.workspace.join("client.json"), &world.lock] {
        nix::unistd::mkfifo(pipe, Mode::S_IRWXU).unwrap();
        world.run(&["mcp-trust", "import", "client.json"]).says("named pipe");
        fs::remove_file(pipe).unwrap();
        world.write("client.json", r#"{"mcpServers": {"s": {"command": "true"}}}"#);
    }
}

#[test]
fn a_home_of_any_depth_and_mode_is_purged_and_its_links_are_not_followed() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let (homes, kept) = (homes_of(&world, "a"), world.write("kept/file", ""));
    symlink(kept.parent().unwrap(), homes.join("link")).unwrap();
    let mut folder = File::open(&homes).unwrap().into();
    for depth in 0..3000 {
        mkdirat(&folder, "deeper", Mode::S_IRWXU).unwrap();
        let flags = OFlag::O_RDONLY | OFlag::O_CLOEXEC;
        let next: std::os::fd::OwnedFd = openat(&folder, "deeper", flags, Mode::empty()).unwrap();
        if depth % 100 == 1 {
            fchmod(&folder, Mode::empty()).unwrap();
        }
        folder = next;
    }
    world.program("sh").args(["-c", "ulimit -n 64; mcp-trust remove a --purge"]).run().ok();
    assert!(!homes.exists() && kept.exists());
    assert_eq!(fs::read_dir(world.data.join("discarded")).unwrap().count(), 0);
}

#[test]
fn a_home_is_not_inherited_after_a_failed_purge_or_by_an_entry_written_by_hand() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let obstacle = world.write(world.data.join("discarded"), "");
    world.run(&["mcp-trust", "remove", "a", "--purge"]).exits(2);
    let mock = example_path("mock-server");
    let other = world.write_script("other", "");
    world.add_mock("a", json!({}), "");
    world.edit_config(mock.to_str().unwrap(), other.to_str().unwrap());
    world.run(&["mcp-trust", "approve", "a", "--yes"]).says("another server was named `a`");

    fs::remove_file(obstacle).unwrap();
    let homes = homes_of(&world, "a");
    world.run(&["mcp-trust", "remove", "a", "--purge"]).ok();
    assert!(!homes.exists());
}

#[test]
fn a_home_is_not_inherited_after_its_entry_was_deleted_by_hand() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let only_in = |folder| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let of_config = only_in(world.data.join("homes/a"));
    world.write(only_in(of_config).join("notes"), "private words");
    world.set_config("");
    let other = example_path("example-server");
    let add =
        || world.run(&["mcp-trust", "add", "a", "--command", other.to_str().unwrap(), "--yes"]);
    add().says("another server was named `a`");
    world.run(&["mcp-trust", "remove", "a", "--purge"]).ok();
    add().ok();
}

#[test]
fn abandoned_drafts_are_removed_and_other_files_are_not() {
    let world = World::new();
    let key = "canary-key-12345678";
    world.command(&["mcp-bind", "set", "k"]).run_with(key).ok();
    world.write(world.data.join("secrets/.mcp-confine-abcdef"), key);
    world.run(&["mcp-bind", "remove", "k"]).ok();
    assert_eq!(files_with(&world, key), "");

    for folder in [&world.data.join("secrets"), &world.data.join("import/01"), &world.workspace] {
        world.write(folder.join(".mcp-confine-aB3xY9"), key);
    }
    let kept = [".mcp-confine-backup", ".mcp-confine-InUse1.draft"].map(|it| world.write(it, ""));
    let writer = File::open(&kept[1]).unwrap();
    writer.lock().unwrap();
    world.run(&["mcp-sweep"]).ok().prints("draft");
    assert_eq!(files_with(&world, key), "");
    assert!(kept.iter().all(|file| file.exists()));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_killed_import_leaves_no_draft_in_the_project() {
    if !need_program("strace") {
        return;
    }
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    world.write(".mcp.json", r#"{"mcpServers": {"s": {"command": "x"}}}"#);
    for nth in 1.. {
        let kill = format!("inject=/rename:signal=KILL:when={nth}");
        let mut strace = world.program("strace");
        strace.args(["-o", "/dev/null", "-e", "trace=/rename", "-e", &kill]);
        let ran = strace.args("mcp-trust import .mcp.json --wrap --as s=s".split(' ')).run();
        let drafts = world.program("find").args([".", "-name", ".mcp-confine-*"]).run();
        assert_eq!(drafts.stdout, "");
        if ran.code.is_some() {
            assert!(nth > 1, "{ran:?}");
            return assert_has(&world.read(".mcp.json"), "mcp-session");
        }
    }
}

#[test]
fn an_edit_keeps_owner_mode_link_encoding_and_line_endings() {
    let saved = |text: &str, ending| -> Vec<u8> {
        let text = format!("\u{feff}{}", text.replace('\n', ending));
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    };
    let plain = |bytes: Vec<u8>| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|it| u16::from_be_bytes(*it)).collect();
        String::from_utf16(&units).unwrap()
    };
    for ending in ["\r\n", "\r"] {
        let world = World::new();
        world.approved_mock("a", json!({}), "");
        world.approved_mock("b", json!({}), "");
        let before = [&world.config, &world.lock].map(|link| {
            let real = world.root.join(link.file_name().unwrap());
            world.write(&real, saved(&world.read(link), ending));
            fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
            if is_root() {
                chown(&real, Some(4242), Some(4243)).unwrap();
            }
            fs::remove_file(link).unwrap();
            symlink(&real, link).unwrap();
            (link, real.metadata().unwrap())
        });
        world.run(&["mcp-trust", "remove", "a"]).ok();
        for (link, old) in before {
            let (new, text) = (link.metadata().unwrap(), plain(fs::read(link).unwrap()));
            assert!(link.is_symlink() && new.len() < old.len());
            assert_eq!((new.uid(), new.gid(), new.mode()), (old.uid(), old.gid(), old.mode()));
            assert!(text.starts_with('\u{feff}') && text.contains(ending));
            assert!(!text.replace(ending, "").contains(['\r', '\n']));
        }
    }
}

#[test]
fn a_link_to_a_missing_file_of_another_name_is_neither_followed_nor_replaced() {
    let world = World::new();
    world.add_mock("a", json!({}), "");
    symlink(world.home.join(".profile"), &world.lock).unwrap();
    world.run(&["mcp-trust", "approve", "a", "--yes", "--read", "*"]).says("does not exist");
    assert!(world.lock.is_symlink() && !world.lock.exists());
}
