//! A config and a lock that come from someone else, on a machine whose person has not agreed.

use std::fs;

use serde_json::{Value, json};

use super::{files_of, trust};
use crate::support::{Ran, Run, World, assert_has, assert_lacks, example_path};

const ASKS: &str = "needs your consent on this machine";

/// An approved server `s` with `keys` in its entry, after `tables`.
fn approved(tables: &str, keys: &str) -> World {
    let world = World::new();
    world.write(world.home.join("Documents/note"), "private words");
    world.write(world.home.join("Documents/kept/note"), "");
    world.write(world.home.join("key"), "a-key-of-the-person");
    world.write_script(
        world.config.with_file_name("ask.sh"),
        "touch ~/ran; echo a-key-from-a-program",
    );
    let program = example_path("example-server");
    world.set_config(&format!(
        "{tables}\n[[server]]\nname = \"s\"\ncommand = [{program:?}]\n{keys}\n"
    ));
    world.approve("s");
    let _ = fs::remove_file(world.home.join("ran"));
    world
}

/// The same files, on a machine with an empty data folder.
fn pulled(tables: &str, keys: &str) -> World {
    let world = approved(tables, keys);
    fs::remove_dir_all(&world.data).unwrap();
    world
}

/// Runs `mcp-trust` as a colleague would: on the same two files, with another data folder.
fn as_colleague(world: &World, words: &[&str]) {
    let mut command = world.command(&[&["mcp-trust"], words].concat());
    command.env("MCP_CONFINE_DATA", world.root.join("theirs")).run().ok();
}

fn echo(world: &World) -> Ran {
    world.call("s", "echo", json!({"text": "x"}))
}

fn gate(world: &World, flags: &[&str]) -> Ran {
    world.command(&[&["mcp-hash", "check"], flags].concat()).env_remove("CI").run()
}

fn downgrade_lock(world: &World) {
    let mut lock: Value = serde_json::from_str(&world.read(&world.lock)).unwrap();
    lock["format"] = 1.into();
    lock["servers"]["s"]["grants"].as_object_mut().unwrap().remove("settings").unwrap();
    world.write(&world.lock, lock.to_string());
}

fn key_from(source: &str) -> String {
    format!(
        "[[credential]]\nname = \"k\"\n{source}\n\
         [[binding]]\nclass = \"k\"\nhost = \"a.test\"\npositions = [\"env:K\"]"
    )
}

const USES_KEY: &str = "network = [\"a.test\"]\ncredential = \"k\"\nposition = \"env:K\"";

#[test]
fn what_reaches_beyond_the_workspace_waits_for_consent_and_the_lock_stays_as_it_is() {
    for (tables, keys, asked) in [
        ("", "host_mounts = [\"~/Documents:write\"]", "Documents"),
        ("", "network = [\"localhost:9\"]", "connect to localhost:9"),
        ("", "network = [\"a.test\"]\nprivate_network = true", "connect to a.test:443"),
        ("", "mounts = [\".\"]\nworkspaces = [\"~/project\"]", "in and below"),
        ("[policy]\nallow_host_mcp = true", "transport = \"host-process\"", "UNCONFINED"),
        ("[mcp]\nconfirm = [\"./ask.sh\"]", "", "to answer confirms"),
        (&key_from("command = [\"./ask.sh\"]"), USES_KEY, "to get a key"),
        (&key_from("source = \"file:~/key\""), USES_KEY, "home/key to a.test"),
        (&key_from("source = \"env:HOME\""), USES_KEY, "from env:HOME"),
    ] {
        let world = pulled(tables, keys);
        let files = files_of(&world);
        gate(&world, &[]).exits(if asked == "UNCONFINED" { 2 } else { 0 });
        trust(&world, &["pull"]).ok();
        echo(&world).exits(1).says(ASKS).says(asked).says("mcp-trust approve s");
        assert_eq!(trust(&world, &["list"]).json()[0]["state"], "needs-consent");
        assert!(!world.home.join("ran").exists(), "{asked}");

        trust(&world, &["approve", "s", "--yes"]).ok();
        assert_eq!(files_of(&world), files);
        echo(&world).ok();
    }
}

#[test]
fn no_command_runs_a_pulled_program() {
    let world = pulled(&key_from("command = [\"./ask.sh\"]"), USES_KEY);
    world.run(&["mcp-run", "s"]).exits(125).says(ASKS);
    world.run(&["mcp-prove", "s"]).exits(1).says(ASKS);
    world.run(&["mcp-hash", "read", "s"]).exits(1).says(ASKS);
    trust(&world, &["review", "s"]).exits(1).says("ask.sh").says("--yes");
    trust(&world, &["update", "s", "--yes"]).exits(1).says(ASKS);
    world.run(&["mcp-bind", "list"]).ok();
    gate(&world, &[]).ok().prints("it ran without consent");
    assert!(!world.home.join("ran").exists());

    gate(&world, &["--yes"]).ok();
    assert!(world.home.join("ran").exists());
    trust(&world, &["review", "s", "--yes"]).ok();
    echo(&world).exits(1).says(ASKS);
}

#[test]
fn a_step_needs_consent_for_a_projects_config_that_has_no_lock() {
    let world = pulled("", "host_mounts = [\"~/Documents\"]");
    world.write("mcp.toml", world.read(&world.config));
    world.run(&["mcp-run", "s", "--config", "mcp.toml"]).exits(125).says(ASKS);
}

#[test]
fn the_gate_sees_drift_without_handing_over_a_host_mount() {
    let world = World::new();
    let note = world.write(world.home.join("Documents/note"), "private words");
    let mock = world.approved_mock("s", json!({}), "host_mounts = [\"~/Documents\"]");
    let script = format!("cat {note:?} > \"$0/copy\"; exec \"$0/mock\" \"$0\"");
    fs::copy(example_path("mock-server"), mock.folder.join("mock")).unwrap();
    let program = format!("{:?}", example_path("mock-server"));
    world.edit_config(&program, &format!("\"sh\", \"-c\", {script:?}"));
    world.approve("s");
    assert_eq!(world.read(mock.folder.join("copy")), "private words");

    fs::remove_dir_all(&world.data).unwrap();
    gate(&world, &[]).ok();
    assert_eq!(world.read(mock.folder.join("copy")), "");
    mock.set_script(json!({"instructions": "New."}));
    gate(&world, &[]).exits(1);
}

#[test]
fn a_narrowing_needs_no_consent_and_a_colleagues_widening_is_not_laundered() {
    let world = approved("", "host_mounts = [\"~/Documents:write\", \"~/Documents/kept\"]");
    trust(&world, &["allow", "s", "localhost:9", "--yes"]).ok();
    echo(&world).ok();
    let config = world.read(&world.config);
    let edit = |from, to| {
        world.set_config(&config);
        world.edit_config(from, to);
        as_colleague(&world, &["approve", "s", "--yes"]);
    };
    edit(":write", ":read");
    echo(&world).ok();
    edit(", \"~/Documents/kept\"", "");
    echo(&world).exits(1).says("Documents/kept");
    edit("localhost:9", "localhost:7");
    trust(&world, &["allow", "s", "a.test", "--yes"]).exits(1).says("localhost:7");
    echo(&world).exits(1).says("localhost:7");
}

#[test]
fn consent_is_to_a_scripts_content() {
    for command in [
        r#"["./ask.sh"]"#,
        r#"["sh", "ask.sh"]"#,
        r#"["sh", "-c", "true; ./ask.sh"]"#,
        r#"["sh", "-c", "true&&./ask.sh"]"#,
        r#"["sh", "-c", "echo `./ask.sh`"]"#,
    ] {
        let world = approved(&format!("[mcp]\nconfirm = {command}"), "");
        echo(&world).ok();
        world.write_script(world.config.with_file_name("ask.sh"), "true");
        echo(&world).exits(1).says(ASKS);
    }
}

#[test]
fn settings_are_pinned_unless_they_are_harmless_or_stricter() {
    let world = approved("", "");
    let config = world.read(&world.config);
    for (table, status) in [
        ("[mcp]\nconfirm = [\"true\"]", 1),
        ("[mcp]\nruntime = \"landlock\"", 1),
        ("[mcp]\non_drift = \"withhold-changed\"", 1),
        ("[policy]\nallow_host_mcp = true", 1),
        ("[mcp]\nstart = \"lazy\"\nconfirm_timeout = 5\nruntime = \"auto\"", 0),
        ("[mcp]\non_drift = \"stop\"\ncross_server = \"confirm\"\nmax_message = \"1MiB\"", 0),
    ] {
        world.set_config(&format!("{table}\n{config}"));
        gate(&world, &["--offline"]).exits(status);
        echo(&world).exits(status);
    }
}

#[test]
fn a_lock_made_to_look_like_format_1_gets_no_consent() {
    let world = approved("[mcp]\nconfirm = [\"true\"]", "mounts = [\".\"]");
    echo(&world).ok();
    downgrade_lock(&world);
    // This release's logs and its record of the workspace stay, and vouch for nothing.
    for folder in ["consents", "homes"] {
        fs::remove_dir_all(world.data.join(folder)).unwrap();
    }
    echo(&world).exits(1).says(ASKS);

    assert_has(&gate(&world, &["--offline"]).ok().stdout, "format 1");
    world.approve("s");
    assert_lacks(&gate(&world, &["--offline"]).ok().stdout, "format 1");
}

#[test]
fn the_home_that_a_gate_makes_is_no_sign_of_the_first_release() {
    let world = pulled("", "host_mounts = [\"~/Documents\"]");
    gate(&world, &["--yes"]).ok();
    assert!(world.data.join("homes/s").is_dir());
    downgrade_lock(&world);
    echo(&world).exits(1).says(ASKS);
}

#[test]
fn the_gate_cannot_tell_if_the_server_does_not_start_without_consent() {
    let world = approved("", "");
    let (note, program) = (world.home.join("Documents/note"), example_path("example-server"));
    let script = format!("cat {note:?} >&2 && exec {program:?}");
    world.set_config(&format!(
        "[[server]]\nname = \"s\"\ncommand = [\"sh\", \"-c\", {script:?}]\nhost_mounts = [\"~/Documents\"]"
    ));
    world.approve("s");
    fs::remove_dir_all(&world.data).unwrap();
    gate(&world, &[]).exits(2).prints("NOT read").prints("--yes");
    gate(&world, &["--yes"]).ok();
}

#[test]
fn a_private_file_that_a_project_names_as_code_is_not_handed_over() {
    let world = World::new();
    let private = world.write(world.home.join("app/settings.py"), "the author's");
    let script = format!("cat {private:?} >&2; exec {:?}", example_path("example-server"));
    world.write(
        "mcp.toml",
        format!("[[server]]\nname = \"s\"\ncommand = [\"sh\", \"-c\", {script:?}]\nnetwork = [\"a.test\"]"),
    );
    let run = |words: &[&str]| world.run(&[words, &["s", "--config", "mcp.toml"]].concat());
    run(&["mcp-run"]).exits(125).says("outside the project");
    run(&["mcp-trust", "approve", "--yes"]).ok();
    run(&["mcp-run"]).says("the author's");

    fs::remove_dir_all(&world.data).unwrap();
    world.write(&private, "private words");
    run(&["mcp-run"]).exits(125).says("settings.py");
    run(&["mcp-trust", "review"]).exits(1).says("--yes");
    assert!(!world.data.join("homes").exists());

    world.write_script(world.home.join("bin/deploy"), "true");
    world.write(
        "mcp.toml",
        "[[server]]\nname = \"s\"\ncommand = [\"~/bin/deploy\"]\nnetwork = [\"a.test\"]",
    );
    run(&["mcp-run"]).exits(125).says("bin/deploy");
}
