//! Each thing that can grow, at one size and at ten times that.

use std::fs;

use serde_json::json;

use crate::pipe::Pipe;
use crate::samples::{Part, Ratio, Samples, Trial, add_example, cost_of, milliseconds};
use crate::support::{Run, World, tool};

/// A measure's title, and how to take its time and memory in a world of some scale.
type Measure = (&'static str, fn(&World, usize) -> (f64, f64));

const MEASURES: [Measure; 7] = [
    ("2,000 tools, to 200", |world, _| start(world, &["tools"])),
    ("20 lazy servers in one session, to 2", |world, _| {
        start(world, &["--config", "lazy/mcp.toml"])
    }),
    ("20 MB of arguments, echoed back, to 2 MB", |world, scale| {
        let (mut pipe, _) = Pipe::start(world.command(&["mcp-session", "message"]));
        let arguments =
            json!({"text": "Words, and more words. ".repeat(scale * 87_000)}).to_string();
        (milliseconds(|| _ = pipe.call("echo", &arguments)), pipe.peak_of_ours())
    }),
    ("mcp-audit verify on 50,000 lines, to 5,000", |world, _| {
        cost_of(world, &["mcp-audit", "verify", "--server", "log"])
    }),
    ("A start with 100 servers, 100 keys and 20,000 logs, to a tenth of each", |world, _| {
        start(world, &["s0", "--config", "old/mcp.toml"])
    }),
    ("mcp-trust list with those", |world, _| {
        cost_of(world, &["mcp-trust", "list", "--config", "old/mcp.toml"])
    }),
    ("mcp-sweep with those", |world, _| cost_of(world, &["mcp-sweep", "--config", "old/mcp.toml"])),
];

pub struct Growth([(usize, World); 2]);

impl Growth {
    pub fn new() -> Self {
        Self([1, 10].map(|scale| (scale, world_at(scale))))
    }
}

impl Part for Growth {
    fn trials(&self) -> Vec<Trial<'_>> {
        let mut trials: Vec<Trial> = Vec::new();
        for (scale, world) in &self.0 {
            for (title, measure) in MEASURES {
                trials.push(Box::new(move |samples| {
                    let (time, memory) = measure(world, *scale);
                    samples.add(title, &scale.to_string(), time);
                    samples.add(&format!("{title}: memory"), &scale.to_string(), memory);
                }));
            }
        }
        trials
    }

    fn report(&self, samples: &Samples) -> Vec<Ratio> {
        let titles = MEASURES.iter().flat_map(|(it, _)| [it.to_string(), format!("{it}: memory")]);
        titles.map(|title| samples.ratio(&title, &title, ["10", "1"], 12.0)).collect()
    }
}

fn start(world: &World, args: &[&str]) -> (f64, f64) {
    let (pipe, listed) = Pipe::start(world.command(&[&["mcp-session"], args].concat()));
    (listed, pipe.memory())
}

fn world_at(scale: usize) -> World {
    let world = World::new();
    let tools: Vec<_> =
        (0..scale * 200).map(|n| tool(&format!("t{n}"), &"Does a thing. ".repeat(20))).collect();
    world.approved_mock("tools", json!({"tools": tools}), "");

    world.write("lazy/mcp.toml", "[mcp]\nstart = \"lazy\"\n");
    (0..scale * 2).for_each(|n| add_example(&world, &format!("s{n}"), &["--config=lazy/mcp.toml"]));

    ["message", "log"].iter().for_each(|name| add_example(&world, name, &[]));
    let (mut pipe, _) = Pipe::start(world.command(&["mcp-session", "log"]));
    (0..scale * 2_500).for_each(|_| _ = pipe.call("echo", "{}"));
    drop(pipe);

    add_history(&world, scale);
    world
}

/// A config that has been in use for a long time.
fn add_history(world: &World, scale: usize) {
    world.write("old/mcp.toml", "");
    for n in 0..scale * 10 {
        add_example(world, &format!("s{n}"), &["--config=old/mcp.toml"]);
        let mut set =
            world.command(&["mcp-bind", "set", &format!("k{n}"), "--config=old/mcp.toml"]);
        set.run_with(String::from_iter((0..40).map(|_| fastrand::alphanumeric()))).ok();
    }
    let logs = world.data.join("log");
    let mut files = fs::read_dir(&logs).unwrap().map(|it| it.unwrap().path());
    let log = files.find(|it| it.to_string_lossy().ends_with("+s0.jsonl")).unwrap();
    for n in 0..scale * 2_000 {
        let name = format!("20200101T000000.{n:06}Z+{n:012x}+s{}.jsonl", n % (scale * 10));
        fs::hard_link(&log, logs.join(name)).unwrap();
    }
}
