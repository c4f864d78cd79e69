//! Which policies apply, and what happens when one cannot be read.

use std::fs;

use serde_json::json;

use super::{answers, run_spec};
use crate::support::{Client, Run, World, eventually, is_root, need};

#[test]
fn a_policy_that_cannot_be_read_stops_every_step_with_its_cause() {
    let mut world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    for (policy, cause) in [
        ("\n", "it is empty"),
        ("alow_dev = false", "did you mean `allow_dev`"),
        ("[policy]\nallow_dev = false", "unknown key `policy`"),
        ("allow_dev = 'no'", "line 1"),
        ("hosts = ['public']", "cannot hold"),
        ("hosts = ['https://tides.test/']", "write `tides.test`"),
        ("sources = ['@acme/*']", "a source starts with"),
        ("never_mount = ['payroll']", "starts with `/` or `~/`"),
        ("min_release_age = 7", "\"7d\""),
    ] {
        world.set_policy(policy);
        world.run(&["mcp-hash", "check"]).exits(2).says(cause).says("policy.toml");
    }
    fs::remove_file(world.set_policy("")).unwrap();
    run_spec(&world).exits(125).says("no server runs until the policy");
    let mut client = world.session(&["s"]);
    assert!(!answers(&mut client, "echo"));
    client.wait_for_stderr("No such file");
    world.run(&["mcp-hash", "read", "s"]).exits(2).says("no server runs");
    assert!(!mock.was_started());
}

#[test]
fn a_policy_is_read_as_editors_save_it() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let text = "\u{feff}# Ours\r\nsources = [\r\n  'npm:*', # any\r\n]\r\n";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide] {
        world.write("policy.toml", bytes);
        world.run(&["mcp-hash", "check", "--policy", "policy.toml"]).exits(1).prints("`sources`");
    }
}

#[test]
fn a_server_cannot_be_given_the_folder_in_which_it_could_change_its_policy() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let file = world.write(mock.folder.join("policy.toml"), "# No rules yet");
    let mut run = world.command(&["mcp-run", "s"]);
    run.env("MCP_CONFINE_POLICY", file).run().exits(125).says("could change that policy");
}

mod as_root {
    use super::*;

    /// Runs `$@` with an `/etc` of its own, in which `mcp-confine` is a link to the folder `$0`.
    const WITH_OWN_ETC: &str = r#"
        mkdir -p "$0.layer"
        mount -t tmpfs none "$0.layer"
        mkdir "$0.layer/upper" "$0.layer/work"
        mount -t overlay none -o "lowerdir=/etc,upperdir=$0.layer/upper,workdir=$0.layer/work" /etc
        ln -sT "$0" /etc/mcp-confine
        exec "$@"
    "#;

    #[test]
    #[ignore = "needs scripts/test"]
    fn the_machines_policy_holds_beside_a_named_one_and_from_when_it_appears() {
        if !need(is_root(), "root") {
            return;
        }
        let mut world = World::new();
        world.approved_mock("s", json!({}), "");
        world.set_policy("sources = ['path:*']");
        let folder = world.root.join("etc");
        let inside = |words: &[&str]| {
            let mut command = world.program("unshare");
            command.args(["--mount", "--propagation=private", "sh", "-ec", WITH_OWN_ETC]);
            command.arg(&folder).args(words);
            command
        };
        inside(&["mcp-run", "s"]).run().exits(125).says("/etc/mcp-confine/policy.toml can be read");

        fs::create_dir(&folder).unwrap();
        let mut session = inside(&["mcp-session", "s"]);
        session.env_remove("MCP_CONFINE_POLICY");
        let mut client = Client::spawn(session);
        client.initialize();
        assert!(answers(&mut client, "echo"), "{}", client.stderr());
        world.write(folder.join("policy.toml"), "sources = []");
        let named = "`sources` in the policy /etc/mcp-confine/policy.toml";
        client.wait_for_stderr(named);
        assert!(!answers(&mut client, "echo"));
        inside(&["mcp-run", "s"]).run().exits(125).says(named);
        inside(&["mcp-hash", "check"]).run().exits(1).prints(named);

        fs::remove_file(folder.join("policy.toml")).unwrap();
        eventually("the server is back", || answers(&mut client, "echo"));
    }
}

#[test]
fn a_relative_name_that_leads_nowhere_is_not_taken_for_no_policy() {
    let world = World::new();
    let mut shell = world.program("sh");
    shell.args(["-c", "mkdir gone; cd gone; rmdir ../gone; exec \"$0\" --listen 127.0.0.1:0"]);
    shell.arg(crate::support::command_path("mcp-egress")).env("MCP_CONFINE_POLICY", "policy.toml");
    let list = json!({"server": "s", "allow": []});
    shell.run_with(format!("{list}\n")).exits(2).says("no server runs until the policy");
}
