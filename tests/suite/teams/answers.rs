//! Neither an answer to a question nor a command that grants something gets round a policy.

use std::io::Write;

use serde_json::{Value, json};

use super::refusal;
use crate::egress::proxy::Proxy;
use crate::remote::site::Site;
use crate::support::{
    Run, World, assert_has, assert_lacks, descendants, eventually, need_program, text_of,
};

/// The person says `answer` to every question, and the file `asked` has each.
fn world_with(answer: &str, keys: &str) -> World {
    let world = World::new();
    let ask = world.write_script(world.home.join("ask"), &format!("cat >> ~/asked; {answer}"));
    world.set_config(&format!("[mcp]\nconfirm = [{ask:?}]"));
    world.write(world.home.join("asked"), "");
    world.approved_mock("s", json!({}), &format!("on_unlisted = 'ask'\n{keys}"));
    world
}

fn step(name: &str, value: Value) -> Value {
    json!({"steps": [{name: value}]})
}

#[test]
fn a_forbidden_folder_is_not_asked_about_and_an_earlier_yes_is_taken_back() {
    let mut world = world_with("true", "");
    let [note, pay] = ["docs/note", "payroll/march"].map(|file| world.write(file, "High tide"));
    world.set_policy("never_mount = ['~/project/payroll']");
    let mut client = world.session(&["s"]);
    assert_eq!(refusal(&client.call("do", step("read", json!(pay)))), "folder");
    client.wait_for_stderr("`never_mount` in the policy");
    assert_eq!(world.read(world.home.join("asked")), "");
    assert_has(&text_of(&client.call("do", step("read", json!(note)))), "High tide");

    world.set_policy("never_mount = ['~/project/docs']");
    let unnoticed = json!(["sh", "-c", format!("exec cat {}", note.display())]);
    for steps in [step("read", json!(note)), step("run", unnoticed)] {
        assert_lacks(&client.call("do", steps).to_string(), "High tide");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_forbidden_host_is_not_asked_about() {
    if !need_program("curl") || !crate::egress::lab::enter() {
        return;
    }
    let mut world = world_with("true", "");
    world.set_policy("hosts = ['api.tides.test']");
    let mut client = world.session(&["s"]);
    for host in ["cdn.tidefiles.test", "api.tides.test"] {
        client.call("do", step("run", json!(["curl", "-sm30", format!("http://{host}/")])));
    }
    client.wait_for_stderr("forbids the host cdn.tidefiles.test");
    let asked = world.read(world.home.join("asked"));
    assert_has(&asked, "api.tides.test");
    assert_lacks(&asked, "cdn.tidefiles.test");
}

#[test]
fn the_proxy_takes_no_forbidden_list_at_its_start_or_later() {
    let site = Site::start(|_, out| out.reply(200, "", ""));
    let (mut world, listed) = (World::new(), format!("127.0.0.1:{}", site.port));
    world.set_policy("hosts = ['api.tides.test']");
    let egress = || world.command(&["mcp-egress", "--listen", "127.0.0.1:0"]);
    let list = json!({"server": "s", "allow": [listed]});
    egress().run_with(format!("{list}\n")).exits(1).says("`hosts` in the policy");

    let proxy = Proxy::spawn(egress(), json!({"server": "s", "allow": []}));
    let update = json!({"order": "update", "allow": [listed], "private_network": false,
        "bindings": [], "session_bindings": []});
    writeln!(proxy.process.stdin.as_ref().unwrap(), "{update}").unwrap();
    assert_eq!(proxy.event("egress.updated", "")["applied"], false);
    assert_eq!(proxy.get(&site.mcp()).subject(), "403");
    assert!(site.all().is_empty());
}

#[test]
fn no_command_writes_a_forbidden_grant_and_narrowing_stays_possible() {
    let mut world = World::new();
    world.approved_mock("s", json!({}), "");
    world.write("payroll/march", "");
    world.set_policy("hosts = ['tides.test']\nnever_mount = ['~/project/payroll']");
    let before = [&world.config, &world.lock].map(|file| world.read(file));
    for words in [
        &["allow", "s", "evil.test"][..],
        &["allow", "s", "--mount", "payroll"],
        &["add", "t", "--command", "true", "--network", "evil.test"],
        &["add", "t", "--command", "true", "--mount", "payroll"],
    ] {
        world.run(&[&["mcp-trust"], words, &["--yes"]].concat()).exits(1).says("in the policy");
    }
    assert_eq!([&world.config, &world.lock].map(|file| world.read(file)), before);

    world.set_policy("sources = []");
    world.run(&["mcp-trust", "approve", "s", "--yes"]).exits(1).says("`sources`");
    world.run(&["mcp-trust", "tool", "s", "--off", "echo"]).ok();
}

#[test]
fn an_idle_server_is_stopped_even_while_its_config_is_damaged() {
    let mut world = World::new();
    world.approved_mock("s", json!({}), "");
    world.set_policy("# No rules yet");
    let mut client = world.session(&["s"]);
    assert!(super::answers(&mut client, "echo"));
    assert!(descendants(client.pid()).iter().any(|(_, name)| name == "mock-server"));
    world.set_config("[[");
    world.set_policy("sources = []");
    client.wait_for_stderr("`sources` in the policy");
    let is_running = || descendants(client.pid()).iter().any(|(_, name)| name == "mock-server");
    eventually("the server has stopped", || !is_running());
}
