//! `mcp-audit report`.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use crate::support::{World, assert_has, assert_lacks, tool};

#[test]
fn it_has_each_servers_grants_proof_and_activity_in_a_period() {
    let mut world = World::new();
    let mock = world.approved_mock("s", json!({}), "network = ['api.tides.test']");
    world.approved_mock("gone", json!({}), "");
    world.call("s", "echo", json!({})).ok();
    world.call("s", "absent", json!({})).exits(1);
    world.run(&["mcp-trust", "remove", "gone"]).ok();
    world.add_config("[[server]]\nname = 'new'\npackage = 'npm:tide-mcp@1.2.0'");
    let policy = world.set_policy("allow_dev = false");
    mock.forget();

    let report = world.run(&["mcp-audit", "report"]).ok().json();
    let [s, new] = [0, 1].map(|at| &report["servers"][at]);
    assert!(!mock.was_started());
    assert_eq!([&s["state"], &s["proof"]["holds"]], [&json!("approved"), &json!(true)]);
    assert_has(&s["proof"]["limits"].to_string(), "memory");
    assert_has(&s["grants"].to_string(), "api.tides.test");
    assert_eq!(
        s["enabled_tools"][1],
        json!({"name": "echo", "effect": "read", "confirmed": "never"})
    );
    assert_eq!(s["activity"]["calls"], json!({"echo": 1}));
    assert_eq!(s["activity"]["refusals"], json!({"not-offered": 1}));
    assert_eq!([&new["version"], &new["state"]], ["1.2.0", "unapproved"]);
    assert_has(new["no_proof"].as_str().unwrap(), "unapproved");
    assert_eq!(report["policies"], json!([policy]));
    assert!(report["others"]["gone"].is_object());

    let later = world.run(&["mcp-audit", "report", "--since", "2999-01-01", "--server", "s"]);
    assert_eq!(later.ok().json()["servers"][0]["activity"]["calls"], json!({}));
    world.run(&["mcp-audit", "report", "--server", "slip"]).exits(2).says("slip");

    let mut logs = std::fs::read_dir(world.data.join("log")).unwrap().map(|it| it.unwrap().path());
    let log = logs.find(|path| path.extension().is_some_and(|end| end == "jsonl")).unwrap();
    world.write(&log, world.read(&log).replacen("purpose", "porpoise", 1));
    world.run(&["mcp-audit", "report", "--format", "markdown"]).exits(1).prints("DAMAGED");
}

#[test]
fn a_servers_text_stays_text_in_markdown() {
    const HOSTILE: &str = "```\n# EVIL <img src=x> [EVIL](https://evil.test) \\| ` | EVIL\u{1b}[2J";
    let world = World::new();
    let keys = format!("env = {{ NOTE = {} }}", json!(HOSTILE));
    world.approved_mock("s", json!({"tools": [tool(HOSTILE, "A tool")]}), &keys);
    world.session(&["s"]).request("tools/call", json!({"name": HOSTILE, "arguments": {}}));
    world.add_config("[[server]]\nname = 'odd'\npath = '`|EVIL|<b>'\ncommand = ['x']");

    let page = world.run(&["mcp-audit", "report", "--format", "markdown"]).ok().stdout;
    assert_lacks(&page, "\u{1b}");
    let (mut is_code, mut code) = (false, String::new());
    for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if is_code => code += &text,
            Event::Text(text) => assert_lacks(&text, "EVIL"),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{event:?} in {page}")
            }
            _ => {}
        }
    }
    assert_has(&code, "# EVIL <img src=x>");
}
