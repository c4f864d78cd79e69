//! Ten real servers of which one is in use, started as a client starts them: all at once.

use std::process::Command;
use std::thread;

use serde_json::json;

use crate::pipe::Pipe;
use crate::samples::{Part, Ratio, Samples, Trial, milliseconds};
use crate::support::World;

/// None of these uses the network until it is called. The first is the one in use.
const PACKAGES: [&str; 10] = [
    "npm:@modelcontextprotocol/server-filesystem@2026.8.31",
    "npm:@modelcontextprotocol/server-memory@2026.8.31",
    "npm:@modelcontextprotocol/server-everything@2026.8.31",
    "npm:@modelcontextprotocol/server-sequential-thinking@2026.8.31",
    "npm:@modelcontextprotocol/server-github@2025.4.8",
    "npm:@modelcontextprotocol/server-brave-search@0.6.2",
    "pypi:mcp-server-time==2026.10.19",
    "pypi:mcp-server-git==2026.10.19",
    "pypi:mcp-server-fetch==2026.10.24",
    "pypi:mcp-server-sqlite==2025.4.25",
];

pub struct RealServers(World);

impl RealServers {
    pub fn new() -> Self {
        let world = World::new();
        world.write("docs/a.md", "spring tide");
        for (number, package) in PACKAGES.iter().enumerate() {
            let name = format!("s{number}");
            let add =
                ["mcp-trust", "add", &name, "--package", package, "--lazy", "--read=*", "--yes"];
            let needs: &[&str] = match number {
                0 => &["--mount", "docs", "--", "${workspace}/docs"],
                5 => &["--env", "BRAVE_API_KEY=none"],
                9 => &["--constraint", "mcp<2", "--", "--db-path", "${home}/data.db"],
                _ => &[],
            };
            world.run(&[&add, needs].concat()).ok();
        }
        Self(world)
    }

    fn confined(&self, number: usize) -> Command {
        self.0.command(&["mcp-session", &format!("s{number}")])
    }

    /// As its README starts it. The round that is not counted fills the caches of npx and uvx.
    fn unconfined(&self, number: usize) -> Command {
        let (registry, package) = PACKAGES[number].split_once(':').unwrap();
        let words: &[&str] = match (registry, number) {
            ("npm", 0) => &["npx", "-y", package, "docs"],
            ("npm", _) => &["npx", "-y", package],
            (_, 9) => &["uvx", "--with", "mcp<2", package, "--db-path", "data.db"],
            _ => &["uvx", package],
        };
        let mut command = self.0.program(words[0]);
        command.args(&words[1..]).env("BRAVE_API_KEY", "none").env("UV_PYTHON_DOWNLOADS", "never");
        command
    }
}

impl Part for RealServers {
    fn trials(&self) -> Vec<Trial<'_>> {
        type Start = fn(&RealServers, usize) -> Command;
        let read = |pipe: &mut Pipe| {
            let file = json!({"path": self.0.workspace.join("docs/a.md")});
            pipe.call("read_text_file", &file.to_string());
        };
        let mut trials: Vec<Trial> = Vec::new();
        for (subject, start) in [("ours", Self::confined as Start), ("bare", Self::unconfined)] {
            trials.push(Box::new(move |samples| {
                let mut pipes = Vec::new();
                let time = milliseconds(|| {
                    let commands = (0..PACKAGES.len()).map(|number| start(self, number));
                    let starts: Vec<_> =
                        commands.map(|it| thread::spawn(|| Pipe::start(it))).collect();
                    pipes.extend(starts.into_iter().map(|it| it.join().unwrap().0));
                });
                samples.add("ten", subject, time);
                read(&mut pipes[0]);
                samples.add("ten memory", subject, pipes.iter().map(Pipe::memory).sum());
            }));
            trials.push(Box::new(move |samples| {
                let mut pipe = None;
                let time = milliseconds(|| read(pipe.insert(Pipe::start(start(self, 0)).0)));
                samples.add("first call", subject, time);
            }));
        }
        trials
    }

    fn report(&self, samples: &Samples) -> Vec<Ratio> {
        [
            ("Ten real servers' tool lists, to npx and uvx", "ten", 0.1),
            ("Their memory with one in use, to npx and uvx", "ten memory", 0.2),
            ("The filesystem server's start and first call, to npx", "first call", 0.5),
        ]
        .map(|(title, measure, goal)| samples.ratio(title, measure, ["ours", "bare"], goal))
        .into()
    }
}
