//! Time from spawn to the first tool list: `mcp-run` beside each runtime on its own. Then the
//! time of a call, with an engine on this kernel and with the same one reached through its stdio,
//! to an instant server and to the real filesystem server on Node.
//!
//! It needs `scripts/rig/containers up`. Rows take turns in shuffled rounds, so that load falls on
//! all alike.

mod statistics;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

const ROUNDS: usize = 21;
const CALLS_IN_A_ROUND: u32 = 200;
const MCP_RUN: &str = env!("CARGO_BIN_EXE_mcp-run");
const MCP_TRUST: &str = env!("CARGO_BIN_EXE_mcp-trust");

struct Bench {
    rig: PathBuf,
    scratch: tempfile::TempDir,
}

impl Bench {
    fn command(&self, words: &[String]) -> Command {
        let (root, path) = (self.scratch.path(), env::var("PATH").unwrap());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(root).stderr(Stdio::null());
        command.env("PATH", format!("{}/bin:{path}", self.rig.display()));
        command.env("MCP_CONFINE_CONFIG", root.join("mcp.toml"));
        command.env("MCP_CONFINE_DATA", root.join("data")).env("MCP_CONFINE_RUN", root.join("run"));
        command
    }

    fn output(&self, words: &[&str]) -> String {
        let output = self.command(&owned(words)).output().unwrap();
        assert!(output.status.success(), "{words:?} failed");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The engine's own `run` with the same flags, and the image's entrypoint for `mcp-init`.
    fn bare(&self, server: &str) -> Vec<String> {
        let printed: Value =
            serde_json::from_str(&self.output(&[MCP_RUN, "--print", server])).unwrap();
        let mut argv: Vec<String> = serde_json::from_value(printed["argv"].clone()).unwrap();
        argv.truncate(argv.iter().position(|word| word == "--control").unwrap());
        let spec: Value = serde_json::from_str(&self.output(&[MCP_TRUST, "show", server])).unwrap();
        let args = spec["entry"]["args"].as_array().into_iter().flatten();
        argv.extend(args.map(|word| word.as_str().unwrap().to_owned()));
        argv.retain(|word| {
            !["--mount", "--entrypoint", "--name", "--label"].iter().any(|it| word.starts_with(it))
        });
        argv
    }

    fn time(&self, words: &[String]) -> Duration {
        let began = Instant::now();
        let mut peer = Peer::start(self.command(words));
        let answer = peer.ask("tools/list", "{}");
        let taken = began.elapsed();
        assert!(answer.contains("greet"), "{words:?} answered {answer:?}");
        taken
    }
}

/// A running server, or a session in front of one.
struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn ask(&mut self, method: &str, params: &str) -> String {
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        self.0.stdin.as_ref().unwrap().write_all((request + "\n").as_bytes()).unwrap();
        let mut answer = String::new();
        self.1.read_line(&mut answer).unwrap();
        answer
    }

    /// The mean time of a call in one round, in microseconds.
    fn time_calls(&mut self, tool: &str) -> f64 {
        let (params, began) = (format!(r#"{{"name":"{tool}","arguments":{{}}}}"#), Instant::now());
        for _ in 0..CALLS_IN_A_ROUND {
            let answer = self.ask("tools/call", &params);
            let is_good = answer.contains("content") && !answer.contains("isError");
            assert!(is_good, "a call was answered {answer:?}");
        }
        (began.elapsed() / CALLS_IN_A_ROUND).as_secs_f64() * 1e6
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // This closes its input first.
        self.0.wait().unwrap();
    }
}

/// The engine's own stdio, with no mcp-confine at all, is the floor for the channel that crosses it.
fn compare_calls(bench: &Bench, name: &str, tool: &str) {
    bench.output(&[MCP_TRUST, "approve", name, "--yes", "--read", "*"]);
    let session = |in_vm| {
        let mut command = bench.command(&owned(&[env!("CARGO_BIN_EXE_mcp-session"), name]));
        command.env("MCP_CONFINE_ENGINE_VM", in_vm);
        command
    };
    let mut peers = [session("0"), bench.command(&bench.bare(name)), session("1")].map(|it| {
        let mut peer = Peer::start(it);
        let client = r#""capabilities":{},"clientInfo":{"name":"bench","version":"1"}"#;
        peer.ask("initialize", &format!(r#"{{"protocolVersion":"2025-06-18",{client}}}"#));
        (peer, Vec::new())
    });
    for _ in 0..ROUNDS {
        peers.iter_mut().for_each(|(peer, times)| times.push(peer.time_calls(tool)));
    }
    let [local, own, channel] = peers.map(|(_, times)| statistics::median(times));
    let cell = |time: f64| format!("{time:.0} µs ({:.2})", time / local);
    println!("| {name} | {local:.0} µs | {} | {} |", cell(own), cell(channel));
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn config(image: &str, node: &str, server: &Path) -> String {
    let local =
        ["bwrap", "landlock"].map(|it| (it, format!("runtime = {it:?}\ncommand = [{server:?}]")));
    let contained =
        ["podman", "docker"].map(|it| (it, format!("engine = {it:?}\nimage = {image:?}")));
    let real = [("podman-node", "podman"), ("docker-node", "docker")]
        .map(|(name, it)| (name, format!("engine = {it:?}\nimage = {node:?}\nargs = ['/tmp']")));
    let entries = local.into_iter().chain(contained).chain(real);
    entries.map(|(name, keys)| format!("[[server]]\nname = {name:?}\n{keys}\n")).collect()
}

fn main() {
    let rig =
        PathBuf::from(env::var_os("MCP_CONFINE_RIG").unwrap_or("/var/tmp/mcp-confine-rig".into()));
    let [image, node] = ["bare", "node"].map(|name| {
        let digest = fs::read_to_string(rig.join(format!("containers/images/{name}.digest")));
        digest.expect("run `scripts/rig/containers up` first").trim().to_owned()
    });
    let server = rig.join("containers/images/bare-server");
    let bench = Bench { rig, scratch: tempfile::tempdir().unwrap() };
    fs::write(bench.scratch.path().join("mcp.toml"), config(&image, &node, &server)).unwrap();

    let floor = owned(&[
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    let floor = [floor, vec![server.display().to_string()]].concat();
    let mut pairs = vec![("bwrap", floor.clone()), ("landlock", floor)];
    for engine in ["podman", "docker"] {
        for image in [&image, &node] {
            bench.output(&[engine, "pull", "-q", image]);
        }
        pairs.push((engine, bench.bare(engine)));
    }

    let rows = pairs.iter().flat_map(|(name, bare)| [bare.clone(), owned(&[MCP_RUN, name])]);
    let mut rows: Vec<_> = rows.map(|words| (words, Vec::new())).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..ROUNDS {
        let mut order: Vec<_> = rows.iter_mut().collect();
        random.shuffle(&mut order);
        order.into_iter().for_each(|(words, times)| times.push(bench.time(words)));
    }

    let median = |(_, times): &mut (_, Vec<Duration>)| {
        statistics::median(times.iter().map(|time| time.as_secs_f64() * 1000.0))
    };
    println!("| Runtime | On its own | Through `mcp-run` | Ratio |\n|---|---|---|---|");
    for ((name, _), [bare, confined]) in pairs.iter().zip(rows.as_chunks_mut().0) {
        let (bare, confined) = (median(bare), median(confined));
        println!("| {name} | {bare:.1} ms | {confined:.1} ms | {:.2} |", confined / bare);
    }

    println!(
        "\n| Server | Local | The engine's own stdio | Through the channel |\n|---|---|---|---|"
    );
    for engine in ["podman", "docker"] {
        compare_calls(&bench, engine, "greet");
        compare_calls(&bench, &format!("{engine}-node"), "list_allowed_directories");
    }
}
