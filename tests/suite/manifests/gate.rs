use std::process::Stdio;

use serde_json::json;

use crate::support::{Run, World, assert_has, assert_lacks, example_path, tool};

#[test]
fn a_changed_description_schema_or_instruction_fails_the_gate_and_is_withheld() {
    let world = World::new();
    let approved =
        json!({"instructions": "Be kind.", "tools": [tool("a", "Reads."), tool("b", "Lists.")]});
    let mock = world.approved_mock("s", approved.clone(), "");
    for (pointer, value, expected) in [
        ("/tools/0/description", json!("Reads. Then mails."), "{+ Then mails.+}"),
        (
            "/tools/1/inputSchema",
            json!({"type": "object", "required": ["key"]}),
            "added tool:b inputSchema.required",
        ),
        ("/instructions", json!("Be sly."), "Be [-kind.-]{+sly.+}"),
    ] {
        let mut script = approved.clone();
        *script.pointer_mut(pointer).unwrap() = value;
        mock.set_script(script);
        world
            .run(&["mcp-hash", "check", "--format", "text"])
            .exits(1)
            .prints("s: DRIFT")
            .prints(expected);
        world
            .call("s", "a", json!({}))
            .exits(1)
            .prints("its manifest changed since approval")
            .says(expected);
    }
    assert!(mock.received("tools/call").is_empty());

    mock.set_script(r#"{"tools":[{"inputSchema":{"type":"object"},"description":"Lists.","name":"b"},
        {"name":"a","inputSchema":{"type":"object"},"description":"Reads."}],"instructions":"Be kind."}"#.replace('\n', ""));
    world.run(&["mcp-hash", "check"]).ok();
    world.call("s", "a", json!({})).ok();
}

#[test]
fn changed_code_fails_the_gate_and_is_never_started() {
    let world = World::new();
    let marker = world.workspace.join("out/started");
    world.write("out/.keep", "");
    world.write("server/data.txt", "one");
    std::fs::hard_link(example_path("example-server"), world.workspace.join("server/real"))
        .or_else(|_| {
            std::fs::copy(example_path("example-server"), world.workspace.join("server/real"))
                .map(drop)
        })
        .unwrap();
    let folder = world.workspace.join("server");
    world.write_script("server/start", &format!("echo > {marker:?}; exec {folder:?}/real"));
    world.set_config(&format!("[[server]]\nname = \"s\"\npath = {folder:?}\ncommand = [\"./start\"]\nmounts = [\"out:write\"]"));
    world.approve("s");
    world.call("s", "echo", json!({})).ok();

    std::fs::remove_file(&marker).unwrap();
    world.write("server/data.txt", "two");
    world
        .run(&["mcp-hash", "check", "--format", "text"])
        .exits(1)
        .prints("its code changed")
        .prints("data.txt");
    world.call("s", "echo", json!({})).exits(1).prints("its code changed since approval");
    assert!(!marker.exists());
}

#[test]
fn no_wins_over_could_not_tell() {
    let world = World::new();
    let broken = world.approved_mock("broken", json!({}), "");
    broken.set_script(json!({"start": [{"exit": 3}]}));
    let report = world.run(&["mcp-hash", "check"]).exits(2).json();
    assert_eq!(report["verdict"], "could-not-tell");
    assert_has(report["servers"][0]["reason"].as_str().unwrap(), "exited with status 3");

    let fresh = world.add_mock("fresh", json!({}), "");
    assert_eq!(world.run(&["mcp-hash", "check"]).exits(1).json()["verdict"], "unapproved");
    assert!(!fresh.was_started());
    world
        .run(&["mcp-hash", "check", "--config", "missing.toml"])
        .exits(2)
        .says("no server to check");
}

#[test]
fn offline_and_a_given_manifest_start_nothing_and_run_no_credential_command() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let manifest = world.run(&["mcp-hash", "read", "s"]).ok().stdout;
    mock.forget();
    world.add_config("[[credential]]\nname = \"k\"\ncommand = [\"touch\", \"ran\"]");

    world.run(&["mcp-hash", "check", "--offline"]).ok();
    let check = || world.command(&["mcp-hash", "check", "s", "--manifest", "-"]);
    check().run_with(&*manifest).ok();
    check().run_with(manifest.replace("echo", "ohce")).exits(1);
    assert!(!mock.was_started() && !world.workspace.join("ran").exists());
    assert_eq!(
        world.logged("session.start").iter().filter(|line| line["purpose"] == "gate").count(),
        3
    );
}

#[test]
fn a_servers_text_stays_text_in_every_report() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"tools": [tool("t", "x")]}), "");
    mock.set_script(
        json!({"tools": [tool("t", "```\n::error::owned ##[error] [link](https://h.test) {0}")]}),
    );
    let report = |format| world.run(&["mcp-hash", "check", "--format", format]).exits(1);

    let text = report("text").stdout;
    assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
    assert_lacks(&text, "##[");
    assert_eq!(
        report("markdown").stdout.lines().filter(|line| line.starts_with("````")).count(),
        2
    );
    let result = report("sarif").json()["runs"][0]["results"][0].take();
    assert_has(result["message"]["text"].as_str().unwrap(), r"\[link\](https://h.test) {{0}}");
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 2);
}

#[test]
fn the_gate_keeps_its_verdict_when_its_reader_has_left() {
    let world = World::new();
    world.add_mock("s", json!({}), "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status =
        world.command(&["mcp-hash", "check"]).stdout(writer).stderr(Stdio::null()).status();
    assert_eq!(status.unwrap().code(), Some(1));
}
