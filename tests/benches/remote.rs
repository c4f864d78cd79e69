//! What a relay adds to a call of a remote server, beside npm's `mcp-remote`.
//!
//! `scripts/rig/remote up && cargo bench --bench remote`. It exits 1 if a target is missed.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../suite/remote/server.rs"]
mod server;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../suite/remote/site.rs"]
mod site;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod statistics;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use serde_json::json;

use server::Stateful;
use statistics::median;
use support::{World, descendants, rig};

const ROUNDS: usize = 5;
/// Enough for Node to have compiled its hot paths.
const WARM_UP: usize = 500;
const CALLS: usize = 500;
const MCP_REMOTE: &str = "remote-peers/node_modules/mcp-remote/dist/proxy.js";

#[derive(Clone, Copy)]
struct Sample {
    call_ms: f64,
    memory_mb: f64,
}

fn initialize() -> String {
    let client = json!({"name": "bench", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string()
}

/// The median time of a call, in milliseconds, through `ask`.
fn time_calls(mut ask: impl FnMut(&str) -> String) -> f64 {
    let times: Vec<_> = (1..=WARM_UP + CALLS)
        .map(|id| {
            let params = json!({"name": "echo", "arguments": {"text": "slack water"}});
            let call =
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
            let (call, started) = (call.to_string(), Instant::now());
            let reply = ask(&call);
            let time = started.elapsed().as_secs_f64() * 1000.0;
            assert!(reply.contains("slack water"), "{reply}");
            time
        })
        .collect();
    median(times[WARM_UP..].iter().copied())
}

/// Plain HTTP on one connection, which is the floor under every relay.
fn direct(port: u16) -> Sample {
    let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
    let mut session = String::new();
    let mut post = |body: &str| {
        let length = body.len();
        let request =
            format!("POST /mcp HTTP/1.1\r\n{session}Content-Length: {length}\r\n\r\n{body}");
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let mut reply = Vec::new();
        for line in stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty())
        {
            match line.split_once(": ") {
                Some(("Content-Length", length)) => reply.resize(length.parse().unwrap(), 0),
                Some(("Mcp-Session-Id", _)) => session = line + "\r\n",
                _ => {}
            }
        }
        stream.read_exact(&mut reply).unwrap();
        String::from_utf8(reply).unwrap()
    };
    post(&initialize());
    Sample { call_ms: time_calls(post), memory_mb: 0.0 }
}

fn through(mut relay: Command) -> Sample {
    relay.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut relay = relay.spawn().unwrap();
    let mut input = relay.stdin.take().unwrap();
    let mut replies = BufReader::new(relay.stdout.take().unwrap()).lines();
    let mut ask = |line: &str| {
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
        replies.next().expect("the relay has ended").unwrap()
    };
    ask(&initialize());
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    ask(&format!(
        "{initialized}\n{}",
        json!({"jsonrpc": "2.0", "id": "l", "method": "tools/list"})
    ));
    let call_ms = time_calls(ask);
    let processes = descendants(relay.id()).into_iter().map(|(pid, _)| pid).chain([relay.id()]);
    let memory_mb = processes.filter_map(proportional_memory_mb).sum();
    drop(input);
    relay.wait().unwrap();
    Sample { call_ms, memory_mb }
}

fn proportional_memory_mb(pid: u32) -> Option<f64> {
    let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kib = totals.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn main() -> ExitCode {
    assert!(rig(MCP_REMOTE).exists(), "mcp-remote is missing: run `scripts/rig/remote up`");
    let (server, world) = (Stateful::start(), World::new());
    let url = server.site.mcp();
    world.run(&["mcp-trust", "add", "tides", "--url", &url, "--yes", "--read", "*"]).ok();
    let mcp_remote = || {
        let mut node = world.program("node");
        node.arg(rig(MCP_REMOTE)).args([&url, "--transport", "http-only", "--silent"]);
        through(node)
    };
    let ways: [(&str, &dyn Fn() -> Sample); 4] = [
        ("direct HTTP", &|| direct(server.site.port)),
        ("mcp-remote", &mcp_remote),
        ("mcp-http", &|| through(world.command(&["mcp-http", "tides"]))),
        ("mcp-session", &|| through(world.command(&["mcp-session", "tides"]))),
    ];

    let mut samples = [const { Vec::new() }; 4];
    let mut order = [0, 1, 2, 3];
    for _ in 0..ROUNDS {
        fastrand::shuffle(&mut order);
        for way in order {
            samples[way].push(ways[way].1());
            server.site.forget();
        }
    }
    let medians = samples.map(|samples| Sample {
        call_ms: median(samples.iter().map(|sample| sample.call_ms)),
        memory_mb: median(samples.iter().map(|sample| sample.memory_mb)),
    });
    let [floor, rival, ours, _] = medians;
    let added = |sample: Sample| sample.call_ms - floor.call_ms;
    let shares =
        |sample: Sample| (added(sample) / added(rival), sample.memory_mb / rival.memory_mb);

    println!("medians of {ROUNDS} shuffled rounds of {CALLS} calls; shares are of mcp-remote's");
    println!(
        "{:12} {:>8} {:>9} {:>6} {:>7} {:>6}",
        "", "call ms", "added ms", "share", "PSS MB", "share"
    );
    for ((name, _), sample) in ways.iter().zip(medians) {
        let (Sample { call_ms, memory_mb }, (time, memory)) = (sample, shares(sample));
        let added = added(sample);
        println!("{name:12} {call_ms:8.3} {added:9.3} {time:6.3} {memory_mb:7.1} {memory:6.3}");
    }
    let (time, memory) = shares(ours);
    let is_met = time <= 0.2 && memory <= 0.1;
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("target, at most 0.2 of the added time and 0.1 of the memory for mcp-http: {verdict}");
    ExitCode::from(u8::from(!is_met))
}
