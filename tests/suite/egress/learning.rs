//! A running session's network: hosts that come and go, and questions about unlisted ones.

use std::path::Path;

use serde_json::{Value, json};

use super::lab::{self, OTHER, PRIVATE, TIDES};
use super::site::{Site, Wire};
use crate::support::{
    Client, Run, World, assert_has, assert_lacks, eventually, is_error, need_program, need_rig,
    rig, text_of,
};

const KEY: &str = "tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5";

/// A server whose tool `get` fetches `url`, with its key in `header` or in the form's `field`. It
/// fetches `FIRST` at its start.
const NODE: &str = r#"
const get = async ({ url, header, field }) => (await fetch(url, field
    ? { method: "POST", body: new URLSearchParams({ [field]: process.env.KEY }) }
    : { headers: header ? { [header]: process.env.KEY } : {} })).text();
const first = process.env.FIRST && get({ url: process.env.FIRST }).catch(() => {});
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    const text = (text, isError) => ({ content: [{ type: "text", text }], isError });
    await first;
    const result =
        method == "initialize" ? { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } }
        : method == "tools/list" ? { tools: [{ name: "get", inputSchema: { type: "object" } }] }
        : method == "tools/call" ? await get(params.arguments).then((it) => text(it, false), (it) => text(it.message, true))
        : undefined;
    const reply = result ? { result } : { error: { code: -32601, message: "no" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"#;

const PYTHON: &str = r#"
import json, os, sys, httpx
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]},
    }.get(request["method"])
    if request["method"] == "tools/call":
        given = request["params"]["arguments"]
        headers = {given["header"]: os.environ["KEY"]} if given["header"] else {}
        result = {"content": [{"type": "text", "text": httpx.get(given["url"], headers=headers, timeout=60).text}]}
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

const ASK: &str = "--on-unlisted=ask";
const WITH_KEY: &str = "--credential=tide-key=env:KEY";

/// Adds the server `s`. The confirm program records each question, and then runs the file `answer`.
fn world_with(program: &Path, code: &str, answers: &str, flags: &[&str]) -> World {
    let world = World::new();
    let ask = world.write_script(world.home.join("ask"), "cat >> ~/asked; . ~/answer");
    world.set_config(&format!("[mcp]\nconfirm = [{ask:?}]"));
    world.write(world.home.join("asked"), "");
    answer(&world, answers);
    world.write(world.root.join("code/main"), code);
    world.command(&["mcp-bind", "set", "tide-key"]).run_with(KEY).ok();
    let mut add = world.command(&["mcp-trust", "add", "s", "--yes", "--read", "get"]);
    add.args(flags).arg("--path").arg(world.root.join("code"));
    add.arg(format!("--command={} main", program.display())).run().ok();
    world
}

fn node_world(answers: &str, flags: &[&str]) -> Option<World> {
    let node = || world_with(&rig("node20/env/bin/node"), NODE, answers, flags);
    (need_rig("node20/env/bin/node") && lab::enter()).then(node)
}

fn answer(world: &World, script: &str) {
    world.write(world.home.join("answer"), script);
}

fn asked(world: &World) -> Vec<Value> {
    world.read(world.home.join("asked")).lines().map(|line| line.parse().unwrap()).collect()
}

fn get(client: &mut Client, host: &str, header: &str) -> Value {
    client.call("get", json!({"url": format!("https://{host}/"), "header": header}))
}

/// How often a server has started in a session.
fn starts(world: &World) -> usize {
    world.logged("server.start").len()
}

fn learns_its_vendor_and_keeps_the_key_from_a_second_host(world: &World) {
    let (vendor, other) = (Site::mirror((TIDES, 443)), Site::mirror((OTHER, 443)));
    let (config, mut client) = (world.read(&world.config), world.session(&["s"]));
    for _ in 0..2 {
        assert_lacks(&text_of(&get(&mut client, "api.tides.test", "x-api-key")), KEY);
        assert_eq!(vendor.last_request().header("x-api-key"), Some(KEY));
    }
    let [question] = &asked(world)[..] else { panic!("{:?}", asked(world)) };
    let expected = json!({
        "kind": "host", "host": "api.tides.test", "port": 443, "reachable": false,
        "keys": [{"credential": "tide-key", "position": "header:x-api-key"}],
        "server": "s", "destination": "api.tides.test", "tool": "", "effect": null,
        "classes": ["credential:tide-key"], "actor": question["actor"], "arguments": {},
    });
    assert_eq!(*question, expected);

    let started = starts(world);
    assert_has(&text_of(&get(&mut client, "tides.test", "")), "GET / ");
    answer(world, "exit 1");
    for header in ["authorization", "x-other"] {
        get(&mut client, "tides.test", header);
        get(&mut client, "cdn.tidefiles.test", header);
    }
    assert_eq!(other.requests().len(), 3, "the third host was never reached");
    assert!(other.requests().iter().all(|request| !request.text().contains(KEY)));
    let keys = |question: &Value| question["keys"].as_array().unwrap().len();
    assert_eq!(asked(world).iter().map(keys).collect::<Vec<_>>(), [1, 0, 1, 1]);
    assert_eq!((starts(world), world.read(&world.config)), (started, config));

    for script in ["echo always", "exit 1"] {
        answer(world, script);
        let mut client = world.session(&["s"]);
        let reply = text_of(&get(&mut client, "tides.test", "authorization"));
        assert!(reply.contains("GET / "), "after {script}: {reply}\n{}", client.stderr());
    }
    assert!(other.requests()[3..].iter().all(|it| it.header("authorization") == Some(KEY)));
    assert_eq!((other.requests().len(), asked(world).len()), (5, 5));
    world.run(&["mcp-hash", "check", "--offline"]).ok();
}

#[test]
#[ignore = "needs scripts/test"]
fn node_20_with_a_key_and_no_host_reaches_its_vendor_after_one_answer() {
    if let Some(world) = node_world("exit 0", &[ASK, WITH_KEY]) {
        learns_its_vendor_and_keeps_the_key_from_a_second_host(&world);
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn httpx_with_a_key_and_no_host_reaches_its_vendor_after_one_answer() {
    if need_rig("fetch/bin/httpx") && lab::enter() {
        let world = world_with(&rig("fetch/bin/python"), PYTHON, "exit 0", &[ASK, WITH_KEY]);
        learns_its_vendor_and_keeps_the_key_from_a_second_host(&world);
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn an_unusual_place_is_asked_about_unless_the_binding_names_its_places() {
    let flags = [ASK, WITH_KEY, "--network=api.tides.test"];
    let Some(world) = node_world("exit 0", &flags) else { return };
    let (site, mut client) = (Site::mirror((TIDES, 443)), world.session(&["s"]));
    let arrives = |client: &mut Client, field: &str| {
        let reply = client.call("get", json!({"url": "https://api.tides.test/", "field": field}));
        assert_lacks(&text_of(&reply), KEY);
        site.last_request().text().contains(KEY)
    };
    assert!(arrives(&mut client, "token") && arrives(&mut client, "token"));
    let keys: Vec<_> = asked(&world).iter().map(|question| question["keys"].clone()).collect();
    assert_eq!(keys, [json!([{"credential": "tide-key", "position": "field:token"}])]);
    answer(&world, "echo always");
    assert!(arrives(&mut client, "secret"));
    assert_has(&world.read(&world.config), r#""auth", "field:secret"]"#);
    answer(&world, "exit 1");
    assert!(!arrives(&mut client, "text"));

    answer(&world, "exit 0");
    world.run(&["mcp-bind", "revoke", "tide-key", "--position", "auth"]).ok();
    assert!(!arrives(&mut client, "token") && arrives(&mut client, "secret"));
    assert!(!arrives(&mut world.session(&["s"]), "token"));
    assert_eq!(asked(&world).len(), 3);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_key_that_the_server_holds_is_named_in_every_question() {
    let Some(world) = node_world("exit 0", &[ASK, WITH_KEY, "--no-stand-in"]) else { return };
    let (site, mut client) = (Site::mirror((TIDES, 443)), world.session(&["s"]));
    for header in ["", "authorization"] {
        assert!(!is_error(&get(&mut client, "api.tides.test", header)));
    }
    assert_eq!(site.last_request().header("authorization"), Some(KEY));
    let keys: Vec<_> = asked(&world).iter().map(|question| question["keys"].clone()).collect();
    assert_eq!(keys, [json!([{"credential": "tide-key", "position": "env:KEY"}])]);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_client_is_asked_in_plain_words_when_there_is_no_confirm_program() {
    let Some(world) = node_world("exit 1", &[ASK, WITH_KEY]) else { return };
    world.edit_config("confirm =", "# confirm =");
    world.run(&["mcp-trust", "approve", "s", "--yes"]).ok();
    let site = Site::mirror((TIDES, 443));
    let mut client = Client::spawn(world.command(&["mcp-session", "s"]));
    client.capabilities = json!({"elicitation": {}});
    client.initialize();
    let arguments = json!({"url": "https://api.tides.test/", "header": "authorization"});
    let call = client.start_call("get", arguments);
    let question = client.wait_for_method("elicitation/create");
    assert_has(&question.to_string(), "api.tides.test port 443");
    assert_has(&question.to_string(), "the KEY tide-key in the Authorization header");
    assert_eq!(site.connections(), 0);
    let yes = json!({"action": "accept", "content": {"allow": true}});
    client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}));
    client.reply_to(call);
    assert_eq!(site.last_request().header("authorization"), Some(KEY));
}

#[test]
#[ignore = "needs scripts/test"]
fn no_answer_opens_a_private_address() {
    let flags = [ASK, "--network=api.tides.test", "--private-network"];
    let Some(world) = node_world("echo always", &flags) else { return };
    let (site, mut client) = (Site::mirror((PRIVATE, 443)), world.session(&["s"]));
    assert!(is_error(&get(&mut client, "wiki.corp.test", "")));
    assert_eq!((site.connections(), asked(&world).len()), (0, 1));
    assert_lacks(&world.read(&world.config), "wiki.corp.test");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_review_and_a_start_ask_but_the_gate_never_does() {
    let flags = [ASK, "--env=FIRST=https://api.tides.test/"];
    let Some(world) = node_world("exit 1", &flags) else { return };
    let site = Site::mirror((TIDES, 443));
    world.run(&["mcp-hash", "check"]).ok();
    assert_eq!((asked(&world).len(), site.connections()), (1, 0));
    answer(&world, "exit 0");
    assert_has(&text_of(&get(&mut world.session(&["s"]), "api.tides.test", "")), "GET / ");
    assert_eq!((asked(&world).len(), site.requests().len()), (2, 2));
    answer(&world, "echo always");
    world.run(&["mcp-trust", "approve", "s", "--yes"]).ok();
    assert_has(&world.read(&world.config), "network = [\"api.tides.test\"]");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_refused_subdomain_is_named_and_then_allowed_without_a_restart() {
    let Some(world) = node_world("exit 0", &["--network=tides.test"]) else { return };
    let (_site, mut client) = (Site::mirror((TIDES, 443)), world.session(&["s"]));
    let failed = get(&mut client, "api.tides.test", "").to_string();
    assert_has(&failed, "`mcp-trust allow s --from-log`");
    assert_lacks(&failed, "tides.test");
    client.wait_for_stderr("`mcp-trust allow s api.tides.test`");

    let started = starts(&world);
    world.run(&["mcp-trust", "allow", "s", "--from-log", "--yes"]).ok();
    assert_has(&text_of(&get(&mut client, "api.tides.test", "")), "GET / ");
    assert_eq!((starts(&world), asked(&world).len()), (started, 0));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_server_with_no_network_gets_its_first_host_without_a_restart() {
    let Some(world) = node_world("exit 0", &["--on-unlisted=refuse"]) else { return };
    let (_site, mut session) = (Site::mirror((TIDES, 8080)), world.command(&["mcp-session", "s"]));
    session.env_remove("SSL_CERT_FILE");
    let (mut client, url) = (Client::spawn(session), json!({"url": "http://api.tides.test:8080/"}));
    client.initialize();
    assert!(is_error(&client.call("get", url.clone())));
    let started = starts(&world);
    world.run(&["mcp-trust", "allow", "s", "api.tides.test:8080", "--yes"]).ok();
    assert_has(&text_of(&client.call("get", url)), "GET / ");
    // An image may have no CA roots, so a container is restarted to be given them.
    assert_eq!(starts(&world), started + usize::from(world.has_only_images()));
}

#[test]
fn a_removed_host_loses_its_open_connections() {
    if !need_program("/bin/bash") {
        return;
    }
    let (ended, has_ended) = std::sync::mpsc::channel();
    let site = Site::raw("127.0.0.1:0", move |stream| {
        ended.send(Wire::new(stream).send("hello\n").rest()).unwrap();
    });
    let (world, port) = (World::new(), site.port);
    let listed = format!("network = [\"localhost:{port}\"]");
    world.approved_mock("s", json!({}), &listed);
    let mut client = world.session(&["s"]);
    let script = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; read -u 3; cat <&3 &>/dev/null &");
    let connect = json!({"steps": [{"run": ["/bin/bash", "-c", script]}]});
    client.call("do", connect.clone());
    eventually("it has connected", || site.connections() == 1);

    let started = starts(&world);
    world.edit_config(&listed, "");
    client.call("do", connect);
    has_ended.recv_timeout(crate::support::PATIENCE).unwrap();
    assert_eq!((site.connections(), starts(&world)), (1, started));
}

#[test]
#[ignore = "needs scripts/test"]
pub fn a_client_that_ignores_proxies_is_asked_about_any_port_and_told_of_what_has_no_route() {
    let Some(world) = node_world("exit 0", &[ASK, "--network=twin.test"]) else { return };
    let sites = [(TIDES, 5432), ("127.0.0.1", 5433), (OTHER, 5434)].map(Site::mirror);
    let (reviews, mut client) = (starts(&world), world.session(&["s"]));
    let mut get = |to: &str| client.call("get", json!({"url": format!("http://{to}/here")}));
    for host in ["api.tides.test:5432", "twin.test:5432"] {
        assert_has(&text_of(&get(host)), "GET /here");
    }
    let ports: Value = asked(&world).iter().map(|question| question["port"].clone()).collect();
    assert_eq!(ports, json!([5432, 5432]));

    let unrouted = ["localhost:5433".to_owned(), format!("{OTHER}:5434")];
    unrouted.iter().for_each(|to| assert!(is_error(&get(to))));
    unrouted.iter().for_each(|to| client.wait_for_stderr(&format!("`mcp-trust allow s {to}`")));
    assert_eq!((sites.map(|site| site.connections()), starts(&world)), ([2, 0, 0], reviews + 1));
}
