//! Local engines that are treated as if in a virtual machine, and so reached through their stdio.
//!
//! With `MCP_TEST_MACHINE=in_a_virtual_machine`, every other container test does the same.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::sys::signal::SIGTERM;
use serde_json::json;

use crate::sandbox::harness::{Probe, Runtime, Stage, run_folders};
use crate::sandbox::{isolation, lifeline, limits, namespaces};
use crate::support::{Run, assert_has, assert_lacks, eventually, is_root, rig, signal, text_of};

/// Root's pass tries Docker, and the ordinary user's rootless podman.
fn in_vm(test: fn(&Stage)) {
    let runtime = if is_root() { Runtime::Docker } else { Runtime::Podman };
    runtime.test(test);
}

/// From now on, the engine's arguments go through `sed`.
fn edit_arguments(stage: &Stage, edit: &str) {
    let name = stage.runtime.name();
    let script = format!(
        "IFS='\n'; set -f; exec {:?} $(printf '%s\\n' \"$@\" | sed '{edit}')",
        rig("bin").join(&name)
    );
    stage.world.stand_in_for(&name, &script);
}

#[test]
#[ignore = "needs scripts/test"]
fn the_network_works_and_no_key_is_seen() {
    in_vm(namespaces::only_the_listed_port_answers_and_a_key_stays_out_of_every_argv);
}

#[test]
#[ignore = "needs scripts/test"]
fn nothing_outlives_a_killed_owner() {
    in_vm(lifeline::nothing_outlives_a_killed_owner);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_limit_is_read_from_inside() {
    in_vm(limits::forking_without_end_meets_the_limit_by_name);
}

#[test]
#[ignore = "needs scripts/test"]
fn prove_needs_no_inode_numbers() {
    in_vm(isolation::prove_finds_nothing_and_names_the_documented_differences);
}

fn download_and_call(stage: &Stage) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    let (sender, stalled) = mpsc::channel();
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.read_exact(&mut [0; 4]).unwrap();
        stream.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
        // With no flow control, something on the way would take all of this.
        let taken = (0..256).take_while(|_| stream.write_all(&[0; 1 << 20]).is_ok()).count();
        sender.send((taken, stream)).unwrap();
    });
    let page: String = (0..2_500_000).map(|number| format!("{number:07} ")).collect();
    stage.world.write("docs/page", &page);
    let mut probe = stage.start(&format!("network = [{address:?}]\nmounts = [\"docs\"]"));
    probe.can(&["abandon", &address, "wave"]);
    let (mebibytes, _still_open) = stalled.recv().unwrap();
    assert!(mebibytes < 256);
    assert!(probe.can(&["read", "docs/page"]) == page);
    assert_eq!(probe.0.close(), Some(0));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_stalled_download_blocks_no_call_and_20_mb_arrive_whole() {
    in_vm(download_and_call);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_session_needs_only_the_home_to_be_shared() {
    in_vm(|stage| {
        let (world, image) = (&stage.world, stage.runtime.image("bare"));
        let engine = stage.runtime.name();
        world.set_config(&format!(
            "[[server]]\nname = \"bare\"\nimage = {image:?}\nengine = {engine:?}"
        ));
        let printed = world.run(&["mcp-run", "--print", "bare"]).ok().json();
        let words = printed["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let mounts: Vec<_> = words.filter(|word| word.starts_with("--mount")).collect();
        assert!(mounts.len() > 2);
        for mount in mounts {
            assert_has(mount, &format!("source={}/", world.home.display()));
        }
        world.approve("bare");
        assert_eq!(text_of(&world.session(&["bare"]).call("greet", json!({}))), "hello world");
    });
}

/// On a Mac, `podman` is only a client of a service. That differs from podman on Linux in the flags
/// that it takes, and in how it carries the streams.
#[test]
#[ignore = "needs scripts/test"]
fn podmans_remote_client_carries_the_channel_and_the_lifeline() {
    Runtime::Podman.test(|stage| {
        let socket = stage.world.root.join("podman.sock");
        let address = format!("unix://{}", socket.display());
        // Should the test fail, the service ends when it has been idle for this long.
        let mut service = stage.runtime.engine(&["system", "service", "--time=60", &address]);
        let mut service = service.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the service listens", || socket.exists());
        stage.world.stand_in_for("podman", &format!("exec /usr/bin/podman --url {address} \"$@\""));
        download_and_call(stage);
        lifeline::nothing_outlives_a_killed_owner(stage);
        signal(service.id(), SIGTERM);
        service.wait().unwrap();
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn with_no_control_group_only_memory_that_is_used_counts() {
    in_vm(|stage| {
        edit_arguments(stage, "/^--memory/d");
        limits::memory_that_is_only_reserved_does_not_count(stage);
        stage.world.set_config("");
        limits::allocating_without_end_meets_the_limit_by_name(stage);
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_folder_that_the_machine_does_not_share_is_named() {
    in_vm(|stage| {
        let (world, docs) = (&stage.world, stage.path("docs"));
        world.write("docs/page", "");
        world.write("machines-own/page", "");
        fs::File::open(stage.path("machines-own"))
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        stage.add("probe", "mounts = [\"docs\"]");
        // One engine silently mounts a folder of the machine's, and another finds none.
        for instead in ["machines-own", "docs/missing"] {
            let edit = format!("s|source={docs},|source={},|", stage.path(instead));
            edit_arguments(stage, &edit);
            let ran = world.command(&["mcp-run", "probe"]).run_with("[\"uid\"]\n").exits(125);
            assert_lacks(&ran.says(&format!("does not share {docs};")).stdout, "ok");
        }
        assert_eq!(run_folders(world), [""; 0]);
    });
}

/// A hard link gives a file two names, as a disk that ignores case does.
#[test]
#[ignore = "needs scripts/test"]
fn a_cover_that_another_spelling_gets_round_is_refused() {
    in_vm(|stage| {
        let world = &stage.world;
        let print = |keys: &str| {
            world.set_config("");
            stage.add("probe", keys);
            world.run(&["mcp-run", "--print", "probe"])
        };
        let hiding = |name| format!("mounts = [\".\"]\nhide = [{name:?}]");
        for (name, other, keys, kept) in [
            (".mcp.json", ".MCP.JSON", "mounts = [\".:write\"]", "read-only"),
            (".env", ".ENV", &hiding(".env"), "hidden"),
            ("Keys", "\u{212a}eys", &hiding("Keys"), "hidden"),
        ] {
            let file = world.write(name, "");
            print(keys).ok();
            fs::hard_link(&file, file.with_file_name(other)).unwrap();
            let refusal = format!("cannot keep {} {kept}", file.display()).to_lowercase();
            assert_has(&print(keys).exits(125).stderr.to_lowercase(), &refusal);
        }
        // The refusal advises this. Another spelling of `src` leads to the read-only mount.
        world.write("src/page", "");
        print("mounts = [\".\", \"src:write\"]").ok();
    });
}

/// Without Landlock, as on real shares, a server can signal the `mcp-init` that started it.
#[test]
#[ignore = "needs scripts/test"]
fn the_lifeline_holds_when_the_server_has_stopped_its_parent() {
    in_vm(|stage| {
        let name = stage.unique_name();
        stage.add(&name, "");
        let mut command = stage.world.command(&["mcp-run", &name]);
        command.env("MCP_CONFINE_LANDLOCK_LEVEL", "0");
        let mut probe = Probe::of(command);
        let parent = probe.can(&["parent"]);
        for pid in [&parent, "1"] {
            probe.can(&["signal", pid, &libc::SIGSTOP.to_string()]);
        }
        probe.cannot(&["list", "/proc/1/fd"], "EACCES");
        probe.can(&["linger"]);
        let processes = stage.processes(&name, probe.0.pid());
        signal(probe.0.pid(), SIGTERM);
        assert_eq!(probe.0.wait(), Some(128 + 9));
        stage.wait_until_gone(&name, &processes);
    });
}
