//! Each thing that can grow, at one size and at ten times that.

use serde_json::json;

use crate::pipe::Pipe;
use crate::support::{Run, World, command_path, example_path, tool};
use crate::{Samples, Trial, milliseconds};

pub const MEASURES: [&str; 4] = ["tools", "servers", "message", "log"];

pub struct Worlds([(&'static str, usize, World); 2]);

impl Worlds {
    pub fn new() -> Self {
        Self([("small", 1), ("large", 10)].map(|(size, scale)| (size, scale, world_at(scale))))
    }

    pub fn trials(&self) -> Vec<Trial<'_>> {
        let mut trials: Vec<Trial> = Vec::new();
        for (size, scale, world) in &self.0 {
            let add = move |samples: &mut Samples, measure, time, memory| {
                samples.add(measure, size, time);
                samples.add(measure, &format!("{size} memory"), memory);
            };
            trials.push(Box::new(move |samples| {
                let (pipe, listed) = Pipe::start(world.command(&["mcp-session", "tools"]));
                add(samples, "tools", listed, pipe.peak_of_ours());
            }));
            trials.push(Box::new(move |samples| {
                let (pipe, listed) =
                    Pipe::start(world.command(&["mcp-session", "--config", "lazy/mcp.toml"]));
                add(samples, "servers", listed, pipe.megabytes("smaps_rollup", "Pss:", |_| true));
            }));
            trials.push(Box::new(move |samples| {
                let (mut pipe, _) = Pipe::start(world.command(&["mcp-session", "message"]));
                let arguments =
                    json!({"text": "Words, and more words. ".repeat(scale * 87_000)}).to_string();
                let time = milliseconds(|| _ = pipe.call("echo", &arguments));
                add(samples, "message", time, pipe.peak_of_ours());
            }));
            trials.push(Box::new(move |samples| {
                let mut timed = world.program("time");
                timed
                    .args(["-f", "%M"])
                    .arg(command_path("mcp-audit"))
                    .args(["verify", "--server", "log"]);
                let mut kilobytes = 0.0;
                let time =
                    milliseconds(|| kilobytes = timed.run().ok().stderr.trim().parse().unwrap());
                add(samples, "log", time, kilobytes * 1024.0 / 1e6);
            }));
        }
        trials
    }
}

fn world_at(scale: usize) -> World {
    let world = World::new();
    let server = example_path("example-server");
    let add = |name: &str, config: &str| {
        let source =
            ["--command", server.to_str().unwrap(), "--read", "*", "--yes", "--config", config];
        world.run(&[&["mcp-trust", "add", name], &source[..]].concat()).ok();
    };
    let tools: Vec<_> =
        (0..scale * 200).map(|n| tool(&format!("t{n}"), &"Does a thing. ".repeat(20))).collect();
    world.approved_mock("tools", json!({"tools": tools}), "");

    world.write("lazy/mcp.toml", "[mcp]\nstart = \"lazy\"\n");
    (0..scale * 2).for_each(|n| add(&format!("s{n}"), "lazy/mcp.toml"));

    ["message", "log"].iter().for_each(|name| add(name, world.config.to_str().unwrap()));
    let (mut pipe, _) = Pipe::start(world.command(&["mcp-session", "log"]));
    (0..scale * 2_500).for_each(|_| _ = pipe.call("echo", "{}"));
    drop(pipe);
    world
}
