//! A whole session beside the floors and the peers. `scripts/bench` runs it.

mod growth;
mod pipe;
mod soak;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../suite/support/mod.rs"]
mod support;

#[path = "../statistics.rs"]
mod statistics;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use pipe::Pipe;
use statistics::median;
use support::{Run, World, command_path, example_path, rig};

const ROUNDS: usize = 9;
const CALLS: usize = 300;
const LARGE_BYTES: usize = 20_000_000;
const FILESYSTEM: &str = "@modelcontextprotocol/server-filesystem@2026.8.31";

/// Samples by what was measured, and of what.
#[derive(Default)]
struct Samples(BTreeMap<(&'static str, String), Vec<f64>>);

impl Samples {
    fn add(&mut self, measure: &'static str, subject: &str, value: f64) {
        self.0.entry((measure, subject.to_owned())).or_default().push(value);
    }

    fn median(&self, measure: &'static str, subject: &str) -> f64 {
        median(self.0[&(measure, subject.to_owned())].clone())
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

type Trial<'a> = Box<dyn Fn(&mut Samples) + 'a>;

fn main() {
    if std::env::args().any(|word| word == "soak") {
        return soak::run();
    }
    let world = set_up();
    let growth = growth::Worlds::new();
    let mut trials = trials(&world);
    trials.extend(growth.trials());

    // The first round warms every cache, and is not counted.
    trials.iter().for_each(|trial| trial(&mut Samples::default()));
    let (mut samples, mut order) = (Samples::default(), fastrand::Rng::with_seed(1));
    for _ in 0..ROUNDS {
        order.shuffle(&mut trials);
        trials.iter().for_each(|trial| trial(&mut samples));
    }
    report(&samples);
}

/// Everything is on: the sandbox, the pin, the log, and the scans with a credential to look for.
fn set_up() -> World {
    let world = World::new();
    let sentence =
        "The quick brown fox jumps over the lazy dog, and then it \"rests\" for a while.\n";
    world.write("docs/large.txt", sentence.repeat(LARGE_BYTES / sentence.len()));
    world.command(&["mcp-bind", "set", "bench-key"]).run_with("tide-demo-7Qx2Lm9v").ok();
    let server = example_path("example-server");
    let add = |name: &str, source: &[&str], args: &[&str]| {
        world
            .run(
                &[
                    &["mcp-trust", "add", name, "--mount", "docs", "--read", "*", "--yes"],
                    source,
                    args,
                ]
                .concat(),
            )
            .ok();
    };
    add("instant", &["--command", server.to_str().unwrap()], &[]);
    add("files", &["--package", &format!("npm:{FILESYSTEM}")], &["--", "${workspace}/docs"]);

    let settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
    });
    world.write(world.home.join(".srt-settings.json"), settings.to_string());
    let stacked = json!({"command": rig("srt/node_modules/.bin/srt"), "args": [server]});
    world.write(
        ".mcp.json",
        json!({"mcpServers": {"alone": {"command": server}, "stacked": stacked}}).to_string(),
    );
    world
        .program(rig("mcp-pin/bin/mcp-pin"))
        .args(["approve", "--probe", "--no-user-configs"])
        .run()
        .ok();
    world
}

fn trials(world: &World) -> Vec<Trial<'_>> {
    let path = |path: std::path::PathBuf| path.display().to_string();
    let (server, session) =
        (path(example_path("example-server")), path(command_path("mcp-session")));
    let (pin, srt) = (path(rig("mcp-pin/bin/mcp-pin")), path(rig("srt/node_modules/.bin/srt")));
    let command = |words: &[&str]| {
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        move || -> Command {
            let mut command = world.program(&words[0]);
            command.args(&words[1..]);
            command
        }
    };
    let relay = ["sh", "-c", "cat | \"$0\" | cat", &server];
    let mut trials: Vec<Trial> = Vec::new();

    for (subject, start) in [
        ("bare server", command(&[&server])),
        ("cat relay", command(&relay)),
        (
            "bwrap",
            command(&[
                "bwrap",
                "--unshare-all",
                "--ro-bind",
                "/",
                "/",
                "--proc",
                "/proc",
                "--dev",
                "/dev",
                &server,
            ]),
        ),
        ("mcp-confine", command(&[&session, "instant"])),
        ("srt", command(&[&srt, &server])),
        ("mcp-pin", command(&[&pin, "guard", "--name", "alone", "--", &server])),
        ("mcp-pin + srt", command(&[&pin, "guard", "--name", "stacked", "--", &srt, &server])),
    ] {
        trials.push(Box::new(move |samples| {
            let (mut pipe, listed) = Pipe::start(start());
            samples.add("start", subject, listed);
            let calls =
                (0..CALLS).map(|_| milliseconds(|| _ = pipe.call("echo", r#"{"text":"hello"}"#)));
            samples.add("call", subject, median(calls));
            samples.add("memory", subject, pipe.megabytes("smaps_rollup", "Pss:", |_| true));
        }));
    }

    let large = json!({"path": world.workspace.join("docs/large.txt")}).to_string();
    for (subject, start) in
        [("cat relay", command(&relay)), ("mcp-confine", command(&[&session, "instant"]))]
    {
        let large = large.clone();
        trials.push(Box::new(move |samples| {
            let (mut pipe, _) = Pipe::start(start());
            samples.add(
                "large",
                subject,
                milliseconds(|| assert!(pipe.call("read_text_file", &large) > LARGE_BYTES)),
            );
            samples.add("large memory", subject, pipe.peak_of_ours());
        }));
    }

    let docs = path(world.workspace.join("docs"));
    world.program("npx").args(["-y", FILESYSTEM, &docs]).run().ok();
    let cached =
        std::fs::read_dir(world.home.join(".npm/_npx")).unwrap().next().unwrap().unwrap().path();
    let script = path(cached.join("node_modules/.bin/mcp-server-filesystem"));
    for (subject, start) in [
        ("npx -y", command(&["npx", "-y", FILESYSTEM, &docs])),
        ("node", command(&["node", &script, &docs])),
        ("mcp-confine", command(&[&session, "files"])),
    ] {
        trials.push(Box::new(move |samples| {
            samples.add("npm start", subject, Pipe::start(start()).1)
        }));
    }
    trials
}

fn report(samples: &Samples) {
    println!("| | To first tool list | Per call | Memory (PSS) |\n|---|---|---|---|");
    for subject in
        ["bare server", "cat relay", "bwrap", "mcp-confine", "srt", "mcp-pin", "mcp-pin + srt"]
    {
        let [start, call, memory] =
            ["start", "call", "memory"].map(|measure| samples.median(measure, subject));
        println!("| {subject} | {start:.1} ms | {call:.3} ms | {memory:.1} MB |");
    }
    let ours = |measure| samples.median(measure, "mcp-confine");
    let mut goals = vec![
        ("Start, to bwrap".to_owned(), ours("start"), samples.median("start", "bwrap"), "ms", 3.0),
        (
            "Call, to the cat relay".into(),
            ours("call"),
            samples.median("call", "cat relay"),
            "ms",
            1.5,
        ),
        (
            "Memory, to mcp-pin + srt".into(),
            ours("memory"),
            samples.median("memory", "mcp-pin + srt"),
            "MB",
            0.1,
        ),
        (
            "An npm server's start, to npx -y".into(),
            ours("npm start"),
            samples.median("npm start", "npx -y"),
            "ms",
            0.5,
        ),
        (
            "Twenty lazy servers, to one bare Node server".into(),
            samples.median("servers", "large"),
            samples.median("npm start", "node"),
            "ms",
            1.0,
        ),
        (
            "A 20 MB result, to the cat relay".into(),
            ours("large"),
            samples.median("large", "cat relay"),
            "ms",
            3.0,
        ),
        (
            "Its memory, to its size".into(),
            ours("large memory"),
            LARGE_BYTES as f64 / 1e6,
            "MB",
            3.0,
        ),
    ];
    for measure in growth::MEASURES {
        for (suffix, unit) in [("", "ms"), (" memory", "MB")] {
            let [large, small] =
                ["large", "small"].map(|size| samples.median(measure, &format!("{size}{suffix}")));
            goals.push((
                format!("Ten times the {measure}{}", suffix.replace(' ', ", ")),
                large,
                small,
                unit,
                12.0,
            ));
        }
    }
    println!("\n| Measure | Ours | Beside | Ratio | Goal | |\n|---|---|---|---|---|---|");
    for (name, ours, beside, unit, goal) in goals {
        let (ratio, digits) = (ours / beside, if ours < 1.0 { 3 } else { 1 });
        let verdict = if ratio <= goal { "met" } else { "MISSED" };
        println!(
            "| {name} | {ours:.digits$} {unit} | {beside:.digits$} {unit} | {ratio:.2} | {goal} | {verdict} |"
        );
    }
}
