//! Time from spawn to the first tool list: `mcp-run` beside each runtime on its own.
//!
//! It needs `scripts/rig/containers up`. Rows take turns in shuffled rounds, so that load falls on
//! all alike.

mod statistics;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

const ROUNDS: usize = 21;
const MCP_RUN: &str = env!("CARGO_BIN_EXE_mcp-run");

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
        argv.retain(|word| {
            !["--mount", "--entrypoint", "--name", "--label"].iter().any(|it| word.starts_with(it))
        });
        argv
    }

    fn time(&self, words: &[String]) -> Duration {
        let began = Instant::now();
        let mut child =
            self.command(words).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(b"{\"id\":1,\"method\":\"tools/list\"}\n").unwrap();
        let mut answer = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
        let taken = began.elapsed();
        assert!(answer.contains("greet"), "{words:?} answered {answer:?}");
        drop(input);
        child.wait().unwrap();
        taken
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn config(image: &str, server: &Path) -> String {
    let local =
        ["bwrap", "landlock"].map(|it| (it, format!("runtime = {it:?}\ncommand = [{server:?}]")));
    let contained =
        ["podman", "docker"].map(|it| (it, format!("engine = {it:?}\nimage = {image:?}")));
    let entries = local.into_iter().chain(contained);
    entries.map(|(name, keys)| format!("[[server]]\nname = {name:?}\n{keys}\n")).collect()
}

fn main() {
    let rig =
        PathBuf::from(env::var_os("MCP_CONFINE_RIG").unwrap_or("/var/tmp/mcp-confine-rig".into()));
    let image = fs::read_to_string(rig.join("containers/images/bare.digest"));
    let image = image.expect("run `scripts/rig/containers up` first");
    let (image, server) = (image.trim(), rig.join("containers/images/bare-server"));
    let bench = Bench { rig, scratch: tempfile::tempdir().unwrap() };
    fs::write(bench.scratch.path().join("mcp.toml"), config(image, &server)).unwrap();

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
        bench.output(&[engine, "pull", "-q", image]);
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
}
