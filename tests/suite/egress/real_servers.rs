//! Published servers, whose hosts' names lead to mocks in the lab.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::lab::{self, TIDES};
use super::site::Site;
use crate::support::{
    Run, World, assert_has, assert_lacks, descendants, is_error, mounting, need_rig, rig, text_of,
};

struct Server {
    name: &'static str,
    script: &'static str,
    host: &'static str,
    variable: &'static str,
    key: &'static str,
    tool: &'static str,
    arguments: Value,
    /// What the host answers. The tool's result must show the words "spring tide" from it.
    answer: Value,
}

/// Gives what the sessions told the person.
fn completes_a_call_without_holding_its_key(server: Server) -> String {
    let Server { name, script, host, variable, key, tool, arguments, answer } = server;
    let site = Site::web((TIDES, 443), move |_, wire| {
        wire.reply("Content-Type: application/json\r\n", answer.to_string());
    });
    let mut told = String::new();
    for node in ["node20", "node24"].map(|version| rig(version).join("env/bin/node")) {
        let world = World::new();
        let mut add = world.command(&["mcp-trust", "add", name, "--yes", "--read", tool]);
        add.arg("--path").arg(rig(name)).args(["--network", host, "--credential"]);
        add.arg(format!("{name}-key=env:{variable}")).arg("--command").arg(node).arg("--");
        add.arg(rig(name).join("node_modules").join(script)).run_with(key).ok();

        let before = site.requests().len();
        let mut session = world.session(&[name]);
        let result = session.call(tool, arguments.clone());
        assert!(!is_error(&result), "{result}\n{}", session.stderr());
        assert_has(&text_of(&result), "spring tide");
        assert!(site.requests().len() > before);
        assert_eq!(site.last_request().header("authorization"), Some(&*format!("Bearer {key}")));

        let mut seen = String::new();
        for (pid, command) in descendants(session.pid()).into_iter().chain(mounting(&world.root)) {
            let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            seen += &String::from_utf8_lossy(&[read("cmdline"), read("environ")].concat());
            if !command.starts_with("mcp-") {
                seen += &text_under(Path::new(&format!("/proc/{pid}/root/.mcp-confine")));
            }
        }
        assert_has(&seen, &format!("\0{variable}={}", &key[..4]));
        assert_eq!(session.close(), Some(0));
        fs::remove_dir_all(world.data.join("secrets")).unwrap();
        told += &session.stderr();
        assert!(![&seen, &told, &text_under(&world.root)].iter().any(|text| text.contains(key)));
        assert!(world.logged("egress.check").iter().any(|check| check["position"] == "bearer"));
    }
    told
}

fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| text_under(&entry.path())).collect(),
        Err(_) if path.is_file() && path.extension().is_some() => {
            String::from_utf8_lossy(&fs::read(path).unwrap()).into()
        }
        Err(_) => String::new(),
    }
}

fn has_rig_for(server: &str) -> bool {
    [server, "node20/env", "node24/env"].into_iter().all(need_rig) && lab::enter()
}

#[test]
#[ignore = "needs scripts/test"]
fn notion_completes_a_call_with_a_stand_in() {
    if !has_rig_for("notion") {
        return;
    }
    let told = completes_a_call_without_holding_its_key(Server {
        name: "notion",
        script: "@notionhq/notion-mcp-server/bin/cli.mjs",
        host: "api.notion.com",
        variable: "NOTION_TOKEN",
        key: concat!("ntn_", "4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP1qR4sT7uV0wXyZ"),
        tool: "API-get-self",
        arguments: json!({}),
        answer: json!({"object": "user", "name": "spring tide"}),
    });
    assert_lacks(&told, "stand_in = false");
}

#[test]
#[ignore = "needs scripts/test"]
fn tavily_completes_a_call_and_its_stand_in_in_the_body_is_reported() {
    if !has_rig_for("tavily") {
        return;
    }
    let told = completes_a_call_without_holding_its_key(Server {
        name: "tavily",
        script: "tavily-mcp/build/index.js",
        host: "api.tavily.com",
        variable: "TAVILY_API_KEY",
        key: concat!("tvly-dev-", "4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP"),
        tool: "tavily_search",
        arguments: json!({"query": "tides"}),
        answer: json!({"results": [{"title": "spring tide", "url": "https://tides.test", "content": ""}]}),
    });
    assert_has(&told, "the stand-in for `tavily-key` in a request's body");
}

#[test]
#[ignore = "needs scripts/test"]
fn context7_completes_a_call_with_a_stand_in() {
    if !has_rig_for("context7") {
        return;
    }
    completes_a_call_without_holding_its_key(Server {
        name: "context7",
        script: "@upstash/context7-mcp/dist/index.js",
        host: "context7.com",
        variable: "CONTEXT7_API_KEY",
        key: concat!("ctx7sk-", "0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d"),
        tool: "resolve-library-id",
        arguments: json!({"libraryName": "tides", "query": "tides"}),
        answer: json!({"results": [{"id": "/sea/tides", "title": "spring tide", "description": ""}]}),
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn the_fetch_server_fetches_a_page_with_public_with_a_list_and_with_proxy_only() {
    if !need_rig("fetch") || !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |_, wire| {
        wire.reply("Content-Type: text/plain\r\n", "spring tide")
    });
    for network in [&["public"][..], &["api.tides.test"], &["api.tides.test", "--proxy-only"]] {
        let world = World::new();
        let mut add = world.command(&["mcp-trust", "add", "fetch", "--yes", "--read", "fetch"]);
        add.arg("--command").arg(rig("fetch/bin/mcp-server-fetch")).arg("--network").args(network);
        add.run().ok();
        let page = json!({"url": "https://api.tides.test/today"});
        world.call("fetch", "fetch", page).ok().prints("spring tide");
    }
}
