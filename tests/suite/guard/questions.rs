//! `ask`, and questions about folders under `on_unlisted = "ask"`.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::confirms::{accept, eliciting};
use super::{refusal, steps};
use crate::support::{
    Mock, World, assert_has, assert_lacks, eventually, example_path, is_error, text_of, tool,
};

/// `echo` and `other` are write tools, `vague` is undeclared and `do` is a read. The confirm program
/// records each question, and then runs the file `answer`.
fn world_with(keys: &str) -> (World, Mock) {
    let world = World::new();
    let ask = world.write_script(world.home.join("ask"), "cat >> ~/asked; . ~/answer");
    world.set_config(&format!("[mcp]\nconfirm = [{ask:?}]"));
    world.write(world.home.join("asked"), "");
    answer(&world, "exit 0");
    let mock = add_server(&world, keys);
    (world, mock)
}

fn add_server(world: &World, keys: &str) -> Mock {
    let tools = ["echo", "other", "vague", "do"].map(|name| tool(name, "A tool"));
    let mock = world.add_mock("s", json!({"tools": tools}), keys);
    let effects = ["--write", "*", "--undeclared", "vague", "--read", "do"];
    world.run(&[&["mcp-trust", "approve", "s", "--yes"][..], &effects].concat()).ok();
    mock.forget();
    mock
}

fn answer(world: &World, script: &str) {
    world.write(world.home.join("answer"), script);
}

fn asked(world: &World, field: &str) -> Vec<Value> {
    let lines = world.read(world.home.join("asked"));
    lines.lines().map(|line| line.parse::<Value>().unwrap()[field].take()).collect()
}

#[test]
fn a_yes_stands_for_one_tool_in_one_session_and_a_no_for_one_call() {
    let (world, _mock) = world_with("ask = 'session'");
    let mut client = world.session(&["s"]);
    answer(&world, "exit 1");
    assert_eq!(refusal(&client.call("echo", json!({}))), "confirm");
    answer(&world, "exit 0");
    for tool in ["echo", "echo", "other", "echo", "other"] {
        assert!(!is_error(&client.call(tool, json!({}))));
    }
    world.call("s", "echo", json!({})).ok();
    assert_eq!(asked(&world, "tool"), ["echo", "echo", "other", "echo"]);
    assert_eq!(asked(&world, "for_session")[0], true);

    world.edit_config("ask = 'session'", "");
    client.call("echo", json!({}));
    assert_eq!(asked(&world, "tool").len(), 5, "a stricter `ask` holds at once");
}

#[test]
fn a_call_with_another_servers_text_and_an_undeclared_tool_always_ask() {
    let (world, _mock) = world_with("ask = 'never'");
    world.approved_mock("news", json!({}), "");
    let prose = "The merger with Halcyon closes on the ninth of March, and staff hear a week later";
    world.call("news", "echo", json!({"text": prose})).ok();
    let mut client = world.session(&["s"]);
    for (tool, text) in [("echo", "plain"), ("vague", "plain"), ("other", prose), ("vague", "")] {
        assert!(!is_error(&client.call(tool, json!({"text": text}))));
    }
    assert_eq!(asked(&world, "tool"), ["vague", "other", "vague"]);
    let is_logged_write = |call: &Value| call["name"] == "echo" && call["effect"] == "write";
    assert!(world.logged("mcp.call").iter().any(is_logged_write));
}

#[test]
fn a_looser_ask_needs_approval_on_a_server_and_on_a_tool() {
    let (world, _mock) = world_with("ask = 'session'");
    let gate = || world.run(&["mcp-hash", "check", "--offline"]);
    let config = world.read(&world.config);
    for (from, to, exit) in [
        ("ask = 'session'", "ask = 'always'", 0),
        ("ask = 'session'", "ask = 'never'", 1),
        ("ask = 'session'", "ask = 'session'\non_unlisted = 'ask'", 1),
        ("echo = { on", "echo = { ask = 'always', on", 0),
        ("echo = { on", "echo = { ask = 'never', on", 1),
    ] {
        world.edit_config(from, to);
        gate().exits(exit);
        world.set_config(&config);
    }
    let never = ["mcp-trust", "tool", "s", "--write", "echo", "--ask", "never"];
    world.run(&never).exits(1);
    world.run(&[&never[..], &["--yes"]].concat()).ok().prints("never");
    gate().ok();
    world.call("s", "echo", json!({})).ok();
    assert!(asked(&world, "tool").is_empty());
}

#[test]
fn a_folder_is_asked_for_once_and_holds_for_the_session_alone() {
    let (world, _mock) = world_with("on_unlisted = 'ask'\nask = 'never'");
    let (note, config) = (world.write("docs/a/note", "High tide"), world.read(&world.config));
    let mut client = world.session(&["s"]);
    let both = [0, 1].map(|_| client.start_call("do", steps(json!([{"read": note}]))));
    both.into_iter().for_each(|id| assert_has(&client.reply_to(id).to_string(), "High tide"));
    for path in [
        json!("docs/a/new"),
        json!(["/workspace/docs/a"]),
        json!(format!("file://{}", note.display())),
    ] {
        assert!(!is_error(&client.call("echo", json!({"where": path}))));
    }
    assert_eq!(asked(&world, "kind"), ["folder", "folder"]);
    assert_eq!(asked(&world, "access"), ["read", "write"]);
    assert_eq!(asked(&world, "path")[0], json!(note.parent()));
    assert_eq!(world.read(&world.config), config);

    answer(&world, "exit 1");
    world.call("s", "do", steps(json!([{"read": note}]))).exits(1).prints("names a folder");
}

#[test]
fn always_writes_the_config_and_the_lock_and_can_be_taken_back() {
    let (world, _mock) = world_with("on_unlisted = 'ask'");
    let read = steps(json!([{"read": world.write("docs/note", "High tide")}]));
    answer(&world, "echo always");
    let mut client = world.session(&["s"]);
    assert_has(&text_of(&client.call("do", read.clone())), "High tide");
    world.run(&["mcp-hash", "check", "--offline"]).ok();
    answer(&world, "exit 1");
    world.call("s", "do", read.clone()).ok().prints("High tide");

    world.edit_config(", \"docs:read\"", "");
    assert_eq!(refusal(&client.call("do", read)), "folder");
}

#[test]
fn a_no_is_not_asked_again_and_questions_are_limited() {
    let (world, mock) = world_with("on_unlisted = 'ask'");
    answer(&world, "exit 1");
    let mut client = world.session(&["s"]);
    for number in [0, 0, 0].into_iter().chain(1..15) {
        let note = world.write(format!("{number}/note"), "");
        assert_eq!(refusal(&client.call("do", steps(json!([{"read": note}])))), "folder");
        assert_eq!(asked(&world, "kind").len(), (number + 1).min(10));
    }
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn a_link_out_a_hidden_folder_and_plain_text_lead_to_no_question() {
    let (world, _mock) = world_with("on_unlisted = 'ask'\nask = 'never'");
    let outside = world.write(world.home.join("diary/note"), "");
    symlink(outside.parent().unwrap(), world.workspace.join("link")).unwrap();
    world.write(".vscode/tasks.json", "");
    world.write("docs/note", "");
    world.write("keys/.ssh/id", "");
    let paths = json!([
        outside,
        "link/note",
        ".vscode/tasks.json",
        "keys/.ssh/id",
        "new/../../x",
        "s-folder/new"
    ]);
    let arguments = json!({"paths": paths, "query": "docs", "repo": "tides/app", "text": "and/or"});
    world.call("s", "echo", arguments).ok();
    assert!(asked(&world, "kind").is_empty());
}

#[test]
fn a_client_of_either_era_is_asked_for_the_folder_and_then_for_the_call() {
    let world = World::new();
    let mock = add_server(&world, "on_unlisted = 'ask'");
    let arguments = json!({"path": world.write("docs/note", "")});

    let mut legacy = eliciting(&world, &["s"]);
    legacy.initialize();
    let id = legacy.start_call("echo", arguments.clone());
    for expected in ["WRITE this folder", "make this change"] {
        let question = legacy.wait_for_method("elicitation/create");
        assert_has(&question.to_string(), expected);
        legacy.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": accept(true)}));
    }
    assert!(!is_error(&legacy.reply_to(id)["result"]));

    let mut modern = eliciting(&world, &["s"]);
    modern.discover();
    let mut result = modern.call("echo", arguments.clone());
    for expected in ["WRITE this folder", "make this change"] {
        assert_has(&result["inputRequests"].to_string(), expected);
        let (state, answers) =
            (&result["requestState"], json!({"mcp-confine/confirm": accept(true)}));
        let retry = json!({"name": "echo", "arguments": arguments, "requestState": state, "inputResponses": answers});
        result = modern.result("tools/call", retry);
    }
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn a_call_that_fails_for_what_no_sandbox_sees_says_so_in_fixed_words() {
    for (said, fix) in [
        ("Unable to locate credentials", Some("AWS_PROFILE")),
        ("stat /home/a/.kube/config: no such file", Some("KUBECONFIG=")),
        ("EROFS: open '/a/packages/1/tree/node_modules/b/memory.json'", Some("${home}")),
        ("PORT_NUMBER is required, and the kubeconfig has no such context", None),
    ] {
        let (world, content) = (World::new(), json!([{"type": "text", "text": said}]));
        let failing = json!([{"reply": {"content": content, "isError": true}}]);
        world.approved_mock("s", json!({"on": {"echo": failing}}), "");
        let mut client = world.session(&["s"]);
        let failed = text_of(&client.call("echo", json!({})));
        assert_eq!(failed.contains("likely cause"), fix.is_some(), "{failed}");
        assert_has(&failed, fix.unwrap_or(said));
        assert_lacks(&text_of(&client.call("echo", json!({"text": said}))), "likely cause");
    }
}

#[test]
fn by_default_nothing_is_asked_and_a_failed_call_names_the_command_that_grants_the_folder() {
    let (world, _mock) = world_with("");
    let note = world.write("docs/note", "High tide");
    let failing = steps(json!([{"read": note}, {"reply": {"content": [], "isError": true}}]));
    let mut client = world.session(&["s"]);
    assert_has(
        &text_of(&client.call("do", failing.clone())),
        "`mcp-trust allow s --mount FOLDER:read`",
    );
    assert!(asked(&world, "kind").is_empty());
    let error = steps(json!([{"read": note}, {"error": {"code": 1, "message": "no such file"}}]));
    let reply = client.request("tools/call", json!({"name": "do", "arguments": error}));
    assert_has(&reply["error"].to_string(), "no such file. This call names a folder");

    world.run(&["mcp-trust", "allow", "s", "--mount", "docs"]).exits(1);
    world
        .run(&["mcp-trust", "allow", "s", "--yes", "--mount", "/etc"])
        .exits(2)
        .says("never mounted");
    world.run(&["mcp-trust", "allow", "s", "--yes", "--mount", "docs"]).ok();
    assert_has(&text_of(&client.call("do", steps(json!([{"read": note}])))), "High tide");
    assert_lacks(&text_of(&client.call("do", failing)), "mcp-trust");
}

#[test]
fn a_failed_write_in_a_read_only_mount_names_the_command_though_the_call_names_no_folder() {
    let (world, _mock) = world_with("");
    let bank = world.write("bank/note", "").parent().unwrap().display().to_string();
    let allow = |mount| world.run(&["mcp-trust", "allow", "s", "--yes", "--mount", mount]).ok();
    let mut client = world.session(&["s"]);
    let mut fail_with = |text: &str| {
        let reply = json!({"content": [{"type": "text", "text": text}], "isError": true});
        text_of(&client.call("do", steps(json!([{"reply": reply}]))))
    };
    let (advice, missing) = ("--mount FOLDER:write", format!("ENOENT: mkdir '{bank}/new'"));
    assert_lacks(&fail_with("EROFS"), advice);

    allow("bank");
    assert_has(&fail_with("EROFS"), advice);
    assert_lacks(&fail_with(&missing), advice);
    world.run(&["mcp-trust", "tool", "s", "--yes", "--undeclared", "do"]).ok();
    assert_has(&fail_with(&missing), advice);
    assert_lacks(&fail_with("no such project"), advice);

    allow("bank:write");
    assert_lacks(&fail_with(&missing), advice);
}

#[test]
fn a_yes_does_not_hold_for_a_destination_that_was_not_shown() {
    let (world, _mock) = world_with("");
    answer(&world, "until [ -e ~/go ]; do sleep 0.02; done");
    let mut client = world.session(&["s"]);
    let id = client.start_call("echo", json!({}));
    eventually("it asks", || asked(&world, "kind").len() == 1);
    world.run(&["mcp-trust", "allow", "s", "--yes", "api.tides.test"]).ok();
    world.write(world.home.join("go"), "");
    client.reply_to(id);
    let shown =
        ["none", "api.tides.test"].map(|network| json!(format!("contained, network: {network}")));
    assert_eq!(asked(&world, "destination"), shown);
}

#[test]
fn a_call_that_was_cancelled_while_it_waited_for_a_folder_is_not_sent() {
    let (world, mock) = world_with("on_unlisted = 'ask'");
    answer(&world, "until [ -e ~/go ]; do sleep 0.02; done");
    let read = steps(json!([{"read": world.write("docs/note", "")}]));
    let mut client = world.session(&["s"]);
    let first = client.start_call("do", read.clone());
    eventually("it asks", || asked(&world, "kind").len() == 1);
    let second = client.start_call("do", read.clone());
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": second}}));
    client.result("ping", json!({}));
    world.write(world.home.join("go"), "");
    client.reply_to(first);
    client.call("do", read);
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn a_yes_for_the_session_is_kept_under_the_tools_whole_name() {
    let (world, mock) = world_with("ask = 'session'");
    let name = "tide_".repeat(24);
    mock.set_script(json!({"tools": [tool(&name, "A tool")]}));
    world.run(&["mcp-trust", "approve", "s", "--yes", "--write", "*"]).ok();
    let mut client = world.session(&["s"]);
    assert!([0, 1].iter().all(|_| !is_error(&client.call(&name, json!({})))));
    assert_eq!(asked(&world, "kind").len(), 1);
}

#[test]
fn with_nobody_to_ask_a_call_goes_without_the_folder() {
    let world = World::new();
    add_server(&world, "on_unlisted = 'ask'");
    let read = steps(json!([{"read": world.write("docs/note", "High tide")}]));
    let mut client = world.session(&["s"]);
    for _ in 0..12 {
        assert_has(&text_of(&client.call("do", read.clone())), "No such file");
    }
}

#[test]
fn ask_to_write_asks_for_a_read_only_mount_and_a_no_leaves_it_so() {
    let world = World::new();
    let note = world.write(world.home.join("vault/a.md"), "");
    let ask = world.write_script(world.home.join("ask"), "tee -a ~/asked | sh ~/answer");
    world.set_config(&format!("[mcp]\nconfirm = [{ask:?}]"));
    let keys = "on_unlisted = 'ask'\nask_to_write = true\nhost_mounts = ['~/vault']";
    let tools = ["saveNote", "list_notes"].map(|name| tool(name, "A tool"));
    world.add_mock("s", json!({"tools": tools}), keys);
    world.run(&["mcp-trust", "approve", "s", "--yes", "--accept-hints"]).ok();

    answer(&world, r#"grep -q '"kind":"call"'"#);
    let mut client = world.session(&["s"]);
    for name in ["list_notes", "saveNote", "saveNote"] {
        client.call(name, json!({"path": note}));
    }
    assert_eq!(asked(&world, "kind"), ["call", "folder", "call", "call"]);
    assert_eq!(asked(&world, "access")[1], "write");
    assert_has(&world.read(&world.config), "['~/vault']");

    answer(&world, "cat > /dev/null; echo always");
    world.call("s", "saveNote", json!({"title": "tides"}));
    assert_lacks(&world.read(&world.config), "~/vault:write");

    // Unlike the mock, this server has no writable mount, so a call need name no path.
    let program = example_path("example-server");
    let entry = format!("[[server]]\nname = 'e'\ncommand = [{program:?}]\n{keys}");
    world.set_config(&format!("{}\n{entry}", world.read(&world.config)));
    world.run(&["mcp-trust", "approve", "e", "--yes", "--write", "echo"]).ok();
    world.call("e", "echo", json!({"text": "tides"})).ok();
    assert_has(&world.read(&world.config), "~/vault:write");
}

#[test]
fn the_bare_name_of_a_new_file_needs_no_folder_unless_the_tool_writes() {
    let (world, _mock) = world_with("on_unlisted = 'ask'\nask = 'never'");
    world.call("s", "do", json!({"filename": "page.png"}));
    assert!(asked(&world, "kind").is_empty());
    world.call("s", "echo", json!({"filename": "page.png"}));
    assert_eq!(asked(&world, "access"), ["write"]);
}

#[test]
fn follow_workspace_asks_when_a_call_leaves_out_its_project_and_then_starts_there() {
    let world = World::new();
    let ask = world.write_script(world.home.join("ask"), "cat >> ~/asked; . ~/answer");
    world.set_config(&format!("[mcp]\nconfirm = [{ask:?}]"));
    world.write(world.home.join("asked"), "");
    let taking = |name: &str, parameter: &str| json!({"name": name, "inputSchema": {"type": "object", "properties": {parameter: {}}}});
    let tools = [taking("scan", "repoRoot"), taking("search", "repo")];
    let script = json!({"tools": tools, "on": {"scan": [{"run": ["pwd"]}], "search": []}});
    world.approved_mock("s", script, "on_unlisted = 'ask'\nfollow_workspace = true");
    let workspace = format!("{}\n", world.workspace.display());

    answer(&world, "exit 1");
    let mut client = world.session(&["s"]);
    client.call("search", json!({}));
    client.call("scan", json!({"repoRoot": "/usr"}));
    client.call("scan", json!({"repoRoot": 7}));
    assert!(asked(&world, "kind").is_empty());
    assert_has(&text_of(&client.call("scan", json!({}))), "home");
    assert_eq!(asked(&world, "path"), [workspace.trim_end()]);

    answer(&world, "echo always");
    for _ in 0..2 {
        assert_has(&text_of(&world.session(&["s"]).call("scan", json!({}))), &workspace);
    }
    assert_eq!(asked(&world, "access"), ["read", "read"]);
}

#[test]
fn follow_workspace_finds_a_path_among_the_words_of_a_command_line() {
    for (keys, questions) in [("", 0), ("follow_workspace = true", 1)] {
        let (world, _mock) = world_with(&format!("on_unlisted = 'ask'\n{keys}"));
        let line = format!("cat '{}' /usr/share | wc", world.write("docs/a", "").display());
        let prose = format!("see {}", world.write("src/a", "").display());
        world.session(&["s"]).call("do", json!({"steps": [], "about": prose, "command": line}));
        assert_eq!(asked(&world, "path"), vec![json!(world.workspace.join("docs")); questions]);
    }
}
