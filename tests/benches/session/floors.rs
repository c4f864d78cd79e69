//! A server that starts at once: bare, behind the least that could stand there, confined, and
//! behind the peers.

use serde_json::json;

use crate::pipe::{Pipe, on_one_core};
use crate::samples::{Part, Ratio, Samples, Trial, add_example, milliseconds};
use crate::support::{Run, World, command_path, example_path, rig};

const LARGE_BYTES: usize = 20_000_000;
const OURS: &str = "mcp-confine";
const RELAY: &str = "cat relay";
const BOTH_PEERS: &str = "mcp-pin + srt";

pub struct Floors {
    world: World,
    subjects: Vec<(&'static str, Vec<String>)>,
}

impl Floors {
    /// Everything is on: the sandbox, the pin, the log, and the scans with a credential to look for.
    pub fn new() -> Self {
        let world = World::new();
        let sentence =
            "The quick brown fox jumps over the lazy dog, and then it \"rests\" for a while.\n";
        world.write("docs/large.txt", sentence.repeat(LARGE_BYTES / sentence.len()));
        world.command(&["mcp-bind", "set", "bench-key"]).run_with("tide-demo-7Qx2Lm9v").ok();
        add_example(&world, "instant", &["--mount", "docs"]);

        let [server, session, pin, srt] = [
            example_path("example-server"),
            command_path("mcp-session"),
            rig("mcp-pin/bin/mcp-pin"),
            rig("srt/node_modules/.bin/srt"),
        ]
        .map(|path| path.display().to_string());
        let settings = json!({
            "network": {"allowedDomains": [], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
        });
        world.write(world.home.join(".srt-settings.json"), settings.to_string());
        let entries =
            json!({"alone": {"command": server}, "stacked": {"command": srt, "args": [server]}});
        world.write(".mcp.json", json!({"mcpServers": entries}).to_string());
        world.program(&pin).args(["approve", "--probe", "--no-user-configs"]).run().ok();

        // The server is linked dynamically, so it cannot start without the system's libraries.
        let binds = ["/lib", "/lib64", &server].map(|path| ["--ro-bind-try", path, path]).concat();
        // For a bare name this large process would be forked, which takes longer than a floor does.
        let [sh, bwrap] = ["sh", "bwrap"].map(|it| which::which(it).unwrap().display().to_string());
        let subjects = [
            ("bare server", vec![server.as_str()]),
            (RELAY, vec![&sh, "-c", "cat | \"$0\" | cat", &server]),
            ("bwrap", [&[&bwrap, "--unshare-all"], &binds[..], &[&server]].concat()),
            (OURS, vec![&session, "instant"]),
            ("srt", vec![&srt, &server]),
            ("mcp-pin", vec![&pin, "guard", "--name", "alone", "--", &server]),
            (BOTH_PEERS, vec![&pin, "guard", "--name", "stacked", "--", &srt, &server]),
        ];
        let owned = |words: Vec<&str>| words.into_iter().map(String::from).collect();
        Self { world, subjects: subjects.map(|(name, words)| (name, owned(words))).into() }
    }
}

impl Part for Floors {
    fn trials(&self) -> Vec<Trial<'_>> {
        let mut trials: Vec<Trial> = Vec::new();
        for (subject, words) in &self.subjects {
            let start = || {
                let mut command = self.world.program(&words[0]);
                command.args(&words[1..]);
                Pipe::start(command)
            };
            trials.push(Box::new(move |samples| {
                let (mut pipe, listed) = start();
                samples.add("start", subject, listed);
                samples.add("call", subject, pipe.time_calls(|| "hello".into()));
                samples.add("memory", subject, pipe.memory());
            }));
            if ![OURS, RELAY].contains(subject) {
                continue;
            }
            trials.push(Box::new(move |samples| {
                let time = on_one_core(|| start().0.time_calls(|| "hello".into()));
                samples.add("call on one core", subject, time);
            }));
            trials.push(Box::new(move |samples| {
                let file = json!({"path": self.world.workspace.join("docs/large.txt")}).to_string();
                let (mut pipe, _) = start();
                let time =
                    milliseconds(|| assert!(pipe.call("read_text_file", &file) > LARGE_BYTES));
                samples.add("large", subject, time);
                samples.add("large memory", subject, pipe.peak_of_ours());
                samples.add("large memory", "its size", LARGE_BYTES as f64 / 1e6);
            }));
        }
        trials
    }

    fn report(&self, samples: &Samples) -> Vec<Ratio> {
        println!("| | To first tool list | Per call | Memory (PSS) |\n|---|---|---|---|");
        for (subject, _) in &self.subjects {
            let [start, call, memory] =
                ["start", "call", "memory"].map(|measure| samples.median(measure, subject));
            println!("| {subject} | {start:.1} ms | {call:.3} ms | {memory:.1} MB |");
        }
        [
            ("A start, to a bwrap that binds only the server", "start", "bwrap", 3.0),
            ("A small call, to the cat relay, on one core", "call on one core", RELAY, 1.5),
            ("Memory, to mcp-pin with srt", "memory", BOTH_PEERS, 0.1),
            ("A 20 MB result, to the cat relay", "large", RELAY, 3.0),
            ("Peak memory for it, to its size", "large memory", "its size", 3.0),
        ]
        .map(|(title, measure, beside, goal)| samples.ratio(title, measure, [OURS, beside], goal))
        .into()
    }
}
