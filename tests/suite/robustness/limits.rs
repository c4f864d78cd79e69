//! Input just below a limit works, and input far above it is refused by name, while no process may
//! take more memory than a cap that is far below the input's size.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::remote::server::stateless;
use crate::remote::site::{Out, Request, Site};
use crate::support::{Client, Ran, Run, World, assert_has, eventually, is_error, text_of};

const MIB: usize = 1 << 20;

/// A command in which each process has so many mebibytes for its heap and its threads' stacks.
fn capped(world: &World, mebibytes: usize, words: &[&str]) -> Command {
    let mut command = world.program("prlimit");
    command.arg(format!("--data={}", mebibytes * MIB)).args(words);
    command
}

/// A remote server `s` that answers one method as the test says.
fn server(
    method: &'static str,
    answer: impl Fn(&Request, &mut Out) + Send + Sync + 'static,
) -> (World, Site) {
    let site = Site::start(move |request, out| match request.method() == method {
        true => answer(request, out),
        false => stateless(request, out),
    });
    let world = World::new();
    let entry = format!("[[server]]\nname = \"s\"\nurl = \"{}\"\nstart_timeout = 200", site.mcp());
    world.set_config(&entry);
    (world, site)
}

fn reply(request: &Request, out: &mut Out, result: &str) {
    let body = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.message["id"]);
    out.reply(200, "Content-Type: application/json\r\n", &body);
}

/// Reads a manifest of `pages` pages, for each of which `tools` gives the list's items.
fn read_manifest(pages: usize, tools: impl Fn(usize) -> String + Send + Sync + 'static) -> Ran {
    let (world, _site) = server("tools/list", move |request, out| {
        let page = request.message["params"]["cursor"].as_str().map_or(0, |n| n.parse().unwrap());
        let next = json!((page + 1 < pages).then(|| (page + 1).to_string()));
        reply(request, out, &format!(r#"{{"tools":[{}],"nextCursor":{next}}}"#, tools(page)));
    });
    capped(&world, 256, &["mcp-hash", "read", "s"]).run()
}

fn tool(number: usize, schema: &str) -> String {
    format!(r#"{{"name":"t{number}","inputSchema":{{"type":"object","default":{schema}}}}}"#)
}

#[test]
fn a_result_of_almost_64_mib_passes_and_a_gibibyte_fails_only_its_call() {
    const DATA: usize = 64 * MIB - 1024;
    let (world, _site) = server("tools/call", |request, out| {
        if request.message["params"]["arguments"]["endless"] == true {
            let block = vec![b' '; MIB];
            out.begin("application/json");
            return (0..1024).take_while(|_| out.raw(&block)).for_each(drop);
        }
        let image =
            format!(r#""type":"image","mimeType":"image/png","data":"{}""#, "A".repeat(DATA));
        reply(request, out, &format!(r#"{{"content":[{{{image}}}]}}"#));
    });
    world.approve("s");
    let mut client = Client::spawn(capped(&world, 512, &["mcp-session", "s"]));
    client.initialize();
    let refused = client.call("echo", json!({"endless": true}));
    assert!(is_error(&refused));
    assert_has(&text_of(&refused), "limit of 64 MiB");
    assert_eq!(client.call("echo", json!({}))["content"][0]["data"].as_str().unwrap().len(), DATA);
}

#[test]
fn a_request_of_half_a_gibibyte_is_refused_and_the_next_is_answered() {
    let (world, _site) = server("", stateless);
    world.approve("s");
    let mut session = capped(&world, 256, &["mcp-session", "s"]);
    let mut session = session.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":""#
        .chain(io::repeat(b'a').take(512 * MIB as u64))
        .chain(&b"\"}}\n{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"ping\"}\n"[..]);
    io::copy(&mut input, &mut session.stdin.take().unwrap()).unwrap();
    let replies = BufReader::new(session.stdout.take().unwrap()).lines();
    let replies: Vec<Value> = replies.map(|line| line.unwrap().parse().unwrap()).collect();
    assert_has(&replies[0].to_string(), "limit of 64 MiB");
    assert_eq!(replies[1]["result"], json!({}));
    assert!(session.wait().unwrap().success());
}

#[test]
fn a_manifest_is_read_up_to_its_size() {
    let megabyte = |page| tool(page, &format!("\"{}\"", "x".repeat(MIB - 1024)));
    read_manifest(16, megabyte).ok();
    read_manifest(1000, megabyte).exits(2).says("limit of 16 MiB");
}

#[test]
fn a_manifest_of_many_small_values_is_refused_before_it_is_built() {
    let zeros = |page| tool(page, &format!("[{}0]", "0,".repeat(16 * MIB)));
    read_manifest(1, zeros).exits(2).says("limit of 16 MiB");
}

/// A list of about so many bytes.
fn list_of(item: &str, bytes: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(bytes / (item.len() + 1)))
}

#[test]
fn a_manifest_is_read_up_to_its_values() {
    // Each is two values, and the dearest kind there is.
    let objects = |page| tool(page, &list_of(r#"{"a":0}"#, 8 * 249_000));
    read_manifest(2, objects).ok();
    let zeros = |page| tool(page, &list_of("0", 2 * MIB));
    read_manifest(7, zeros).exits(2).says("limit of 1000000 JSON values");
}

#[test]
fn a_manifest_that_would_swell_the_lock_is_refused() {
    let deep = |page| tool(page, &["[".repeat(120), list_of("0", MIB), "]".repeat(120)].concat());
    read_manifest(1, deep).exits(2).says("limit of 64 MiB once indented");
}

#[test]
fn a_reply_of_tiny_values_passes_or_fails_alone_within_a_few_times_its_size() {
    const SIZE: usize = 4 * MIB;
    let key = format!("ghp_{}", "a1B".repeat(12));
    let keys: Vec<_> = (0..100_001).map(|n| format!("\"{n}\":0")).collect();
    let results = [
        format!(r#"{{"structuredContent":{{"a":{},"b":"{key}"}}}}"#, list_of(r#"{"a":[]}"#, SIZE)),
        format!(r#"{{"content":{}}}"#, list_of("{}", SIZE)),
        format!("{{{}}}", keys.join(",")),
        format!("\"{}\"", "a".repeat(SIZE)),
    ];
    let world = World::new();
    let typed =
        json!({"name": "t", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}});
    let site = Site::start(move |request, out| match request.method() {
        "tools/list" => reply(request, out, &json!({"tools": [typed]}).to_string()),
        "tools/call" => {
            let number = request.message["params"]["arguments"]["n"].as_u64().unwrap();
            reply(request, out, &results[number as usize]);
        }
        _ => stateless(request, out),
    });
    world.set_config(&format!("[[server]]\nname = \"s\"\nurl = \"{}\"", site.mcp()));
    world.approve("s");
    let mut client = Client::spawn(capped(&world, 96, &["mcp-session", "s"]));
    client.initialize();

    client.start_call("t", json!({"n": 0}));
    assert!(client.next_line().contains(r#"],"b":"[redacted:github-token]"}"#));
    for (number, reason) in
        [(1, "limit of 100000 items"), (2, "limit of 100000 keys"), (3, "in place of an object")]
    {
        assert_has(&text_of(&client.call("t", json!({"n": number}))), "could not be passed on");
        client.wait_for_stderr(reason);
    }
    assert!(client.stderr().len() < 2_000);
}

#[test]
fn arguments_too_large_to_show_are_not_put_to_the_person() {
    let world = World::new();
    world.set_config("[mcp]\nconfirm = [\"true\"]");
    let mock = world.add_mock("s", json!({}), "");
    world.run(&["mcp-trust", "approve", "s", "--yes", "--write", "echo"]).ok();
    let arguments = format!(r#"{{"a":{}}}"#, list_of("0", 2 * MIB));
    let refused = world.command(&["mcp-call", "s", "echo"]).run_with(arguments);
    refused.exits(1).prints("limit of 1000000 JSON values");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn a_manifest_is_read_up_to_its_items_and_pages() {
    let page_of = |items: usize| {
        move |page| (0..items).map(|n| tool(page * items + n, "0")).collect::<Vec<_>>().join(",")
    };
    assert_eq!(read_manifest(1000, page_of(10)).ok().json()["tools"][9999]["name"], "t9999");
    read_manifest(1000, page_of(1000)).exits(2).says("limit of 10000 items");
    read_manifest(usize::MAX, page_of(0)).exits(2).says("limit of 1000 pages");
}

#[test]
fn a_manifest_is_read_up_to_its_depth() {
    let nested = |depth| move |page| tool(page, &("[".repeat(depth) + &"]".repeat(depth)));
    // The message, its result, the list, the tool and its schema are five levels.
    read_manifest(1, nested(123)).ok();
    read_manifest(1, nested(1_000_000)).exits(2).says("limit of 128 levels");
}

#[test]
fn ten_times_the_calls_in_flight_are_refused_one_by_one() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"serial": true, "on": {"echo": ["no_reply"]}}), "");
    let mut client = Client::spawn(capped(&world, 128, &["mcp-session", "s"]));
    client.initialize();
    let ids: Vec<_> = (0..10_240).map(|_| client.start_call("echo", json!({}))).collect();
    for id in &ids[1024..] {
        let reply = client.wait_for(|_| true);
        assert_eq!(reply["id"], *id, "{reply}\n{}", client.stderr());
        assert_has(&reply["error"].to_string(), "limit of 1024 calls");
    }
    eventually("the others reach the server", || mock.received("tools/call").len() == 1024);
    crate::support::signal(client.pid(), nix::sys::signal::Signal::SIGTERM);
}

#[test]
fn an_endless_config_lock_spec_or_key_is_refused() {
    let (world, _site) = server("", stateless);
    let refused = |cap, line: &str| capped(&world, cap, &["sh", "-c", line]).run().exits(2);
    refused(64, "mcp-trust show s --config /dev/zero").says("limit of 4 MiB");
    refused(64, "mcp-bind set key < /dev/zero").says("limit of 64 KiB");
    refused(640, "mcp-http --spec /dev/zero").says("limit of 256 MiB");
    std::os::unix::fs::symlink("/dev/zero", &world.lock).unwrap();
    refused(640, "mcp-trust show s").says("limit of 256 MiB");
}

#[test]
fn a_large_client_file_is_wrapped_and_unwrapped_in_five_times_its_size() {
    let world = World::new();
    world.approved_mock("a", json!({}), "");
    let history = format!(r#"{{"display":"{}\ud83c"}},{}"#, "x".repeat(4000), "{},".repeat(40));
    let text = format!(
        r#"{{"projects":{{"/p":{{"history":[{}0]}}}},"mcpServers":{{"a":{{"command":"cat"}}}}}}"#,
        history.repeat(2000)
    );
    let file = world.write("client.json", &text);
    let run = |words: &[&str]| capped(&world, 5 * text.len() / MIB, words).run();
    run(&["mcp-trust", "import", "client.json", "--wrap", "--as", "a=a"]).ok();
    assert_has(&world.read(&file), "mcp-session");
    run(&["mcp-trust", "unwrap", "client.json"]).ok();
    assert!(world.read(&file) == text);

    world.write(
        &file,
        format!(r#"{{"mcpServers":{{"a":{{"args":[{}0]}}}}}}"#, "0,".repeat(100_000)),
    );
    run(&["mcp-trust", "import", "client.json"]).exits(2).says("limit of 100,000 values");
}
