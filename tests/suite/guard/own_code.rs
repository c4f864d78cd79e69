//! A server whose code is in a folder of the person's: `dev`, `ignore` and `hide`.

use std::fs;

use serde_json::{Value, json};

use super::{refusal, steps};
use crate::support::{
    Client, Run, World, assert_has, assert_lacks, eventually, example_path, text_of, tool,
};
use crate::trust::dialog::Terminal;

const LIST_CHANGED: &str = "notifications/tools/list_changed";
const START: &str = "cp \"${0%/*}/src/script.json\" \"$HOME\" && exec \"${0%/*}/mock\" \"$HOME\"";

fn save(world: &World, tools: &[&str]) {
    let tools: Vec<Value> = tools.iter().map(|name| tool(name, "A tool.")).collect();
    let script = json!({"tools": tools, "on": {"new": [{"text": "it is new"}]}});
    world.write("code/src/script.json", script.to_string());
}

fn with_code() -> World {
    let world = World::new();
    world.write_script("code/start", START);
    world.program("cp").arg(example_path("mock-server")).arg("code/mock").run().ok();
    save(&world, &["echo", "do", "undecided"]);
    world
}

fn added(flags: &[&str]) -> World {
    let world = with_code();
    world.write("code/notes/todo.log", "high tide");
    let add = "mcp-trust add s --path code --command start --yes --read echo --read do";
    world.run(&[&add.split(' ').collect::<Vec<_>>(), flags].concat()).ok();
    world
}

fn read(client: &mut Client, world: &World, file: &str) -> String {
    text_of(&client.call("do", steps(json!([{"read": world.workspace.join(file)}]))))
}

#[test]
fn in_dev_mode_new_code_and_tools_pass_and_a_new_tool_is_confirmed() {
    let world = added(&["--dev", "--ignore", "*.log"]);
    let mut client = world.session(&["s"]);
    assert_eq!(client.tool_names(), ["do", "echo"]);
    client.wait_for_stderr("DEV MODE");

    let starts = || world.logged("server.start").len();
    let before = starts();
    for file in ["later.log", "notes/todo.log", ".start.swp", ".git/index"] {
        world.write(format!("code/{file}"), "high tide");
    }
    assert_lacks(&read(&mut client, &world, "code/notes/todo.log"), "high tide");
    assert_eq!(starts(), before);

    save(&world, &["echo"]);
    save(&world, &["echo", "do", "undecided", "new"]);
    client.wait_for_method(LIST_CHANGED);
    assert_eq!(client.tool_names(), ["do", "echo", "new"]);
    assert_eq!(refusal(&client.call("new", json!({}))), "confirm");
    assert_lacks(&read(&mut client, &world, "code/later.log"), "high tide");

    save(&world, &["do"]);
    assert_eq!(refusal(&client.call("echo", json!({}))), "not-offered", "before the next call");
}

#[test]
fn in_dev_mode_the_next_good_save_brings_a_broken_server_back() {
    let world = added(&["--dev"]);
    let mut client = world.session(&["s"]);
    fs::remove_dir_all(world.workspace.join("code/src")).unwrap();
    assert_eq!(refusal(&client.call("echo", json!({}))), "failed");
    client.wait_for_stderr("script.json");
    for tools in [&["echo"][..], &["do", "echo"]] {
        save(&world, tools);
        assert_eq!(client.tool_names(), tools);
    }
    assert_has(&text_of(&client.call("echo", json!({}))), "{}\nThe server was restarted");
}

#[test]
fn dev_mode_is_loud_needs_consent_and_fails_the_gate() {
    let world = added(&["--dev"]);
    for command in ["list", "doctor", "review s"] {
        let line = format!("mcp-trust {command} --format text");
        assert_has(&world.run(&line.split(' ').collect::<Vec<_>>()).stdout, "DEV MODE");
    }
    for format in ["text", "json", "sarif", "markdown"] {
        world.run(&["mcp-hash", "check", "--format", format]).exits(1).prints("DEV MODE");
    }
    let (consents, aside) = (world.data.join("consents"), world.root.join("aside"));
    fs::rename(&consents, &aside).unwrap();
    world.call("s", "echo", json!({})).exits(1).says("run any new code in");

    fs::rename(aside, consents).unwrap();
    world.edit_config("dev = true", "");
    world.call("s", "echo", json!({})).ok();
    save(&world, &["echo"]);
    world.call("s", "echo", json!({})).exits(1).says("code changed");
}

#[test]
fn ignored_files_are_neither_pinned_nor_seen_even_if_they_come_later() {
    let world = added(&["--ignore", "*.log"]);
    world.write("code/notes/todo.log", "high tide, changed");
    world.run(&["mcp-hash", "check"]).ok();
    let mut client = world.session(&["s"]);
    assert_lacks(&read(&mut client, &world, "code/notes/todo.log"), "high tide");
    assert_has(&read(&mut client, &world, "code/start"), "exec");

    let before = world.logged("server.start").len();
    world.write("code/later.log", "high tide");
    eventually("it is restarted", || world.logged("server.start").len() > before);
    assert_has(&read(&mut client, &world, "code/later.log"), "denied");

    world.edit_config("\"*.log\"", "\"*.log\", \"src\"");
    world.run(&["mcp-hash", "check"]).exits(1).prints("ignore");
}

#[test]
fn the_review_offers_to_hide_an_env_file_and_only_hiding_more_passes_unapproved() {
    let world = with_code();
    world.write("docs/.env", "high tide");
    world.write("docs/note", "high tide");
    let add: Vec<_> =
        "mcp-trust add s --path code --command start --mount docs --read *".split(' ').collect();
    let mut terminal = Terminal::run(&world, &add);
    assert_has(&terminal.answer("Hide .env from it?", "y"), "--hide");
    terminal.answer("Approve s?", "y");
    assert_eq!(terminal.exit_code(), Some(0));

    let mut client = world.session(&["s"]);
    assert_lacks(&read(&mut client, &world, "docs/.env"), "high tide");
    assert_has(&read(&mut client, &world, "docs/note"), "high tide");
    world.edit_config("\".env\"", "\".env\", \"note\"");
    assert_has(&read(&mut client, &world, "docs/note"), "denied");
    world.edit_config("\".env\", ", "");
    assert_lacks(&read(&mut client, &world, "docs/.env"), "high tide");
    world.run(&["mcp-hash", "check"]).exits(1).prints("hide");
}
