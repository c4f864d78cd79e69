//! The costs that an empty machine hides: other servers' results, many repositories, and a client
//! file with a long history in it.

use std::fs;

use serde_json::json;

use crate::pipe::Pipe;
use crate::samples::{Part, Ratio, Samples, Trial, add_example, cost_of};
use crate::support::{Run, World, example_path};

const BUSY_SERVERS: usize = 50;
/// Twelve results of this size fill what is remembered of one server.
const RESULT_BYTES: usize = 256_000;
const REPOSITORIES: [&str; 3] = ["20", "200", "1000"];

pub struct BusyDay {
    days: [(&'static str, World); 2],
    client_file: String,
}

impl BusyDay {
    pub fn new() -> Self {
        let [quiet, busy] = [(); 2].map(|()| World::new());
        [&quiet, &busy].iter().for_each(|world| add_example(world, "s", &[]));
        for number in 0..BUSY_SERVERS {
            let name = format!("busy{number}");
            add_example(&busy, &name, &[]);
            let (mut pipe, _) = Pipe::start(busy.command(&["mcp-session", &name]));
            for _ in 0..12 {
                pipe.call("echo", &json!({"text": prose(RESULT_BYTES)}).to_string());
            }
        }

        quiet.program("git").args(["init", "-q", "--template=", "one"]).run().ok();
        for folder in ["one/.git/hooks", "one/.vscode"] {
            fs::create_dir(quiet.workspace.join(folder)).unwrap();
        }
        for count in REPOSITORIES {
            let copy = "mkdir $0 && for n in $(seq $0); do cp -r one $0/$n; done";
            quiet.program("sh").args(["-c", copy, count]).run().ok();
            add_example(&quiet, count, &["--mount", &format!("{count}:write")]);
        }

        let prompt = json!({"display": "please fix the failing test", "pastedContents": {}});
        let client_file = json!({
            "projects": {"/p": {"history": vec![prompt; 200_000]}},
            "mcpServers": {"s": {"command": example_path("example-server")}},
        });
        Self { days: [("quiet", quiet), ("busy", busy)], client_file: format!("{client_file:#}") }
    }
}

/// Words that no other text has, so that nothing is traced to another server.
fn prose(bytes: usize) -> String {
    (1..=bytes).map(|at| if at % 6 == 0 { ' ' } else { fastrand::lowercase() }).collect()
}

impl Part for BusyDay {
    fn trials(&self) -> Vec<Trial<'_>> {
        let (mut trials, quiet) = (Vec::<Trial>::new(), &self.days[0].1);
        for (day, world) in &self.days {
            trials.push(Box::new(move |samples| {
                let (mut pipe, _) = Pipe::start(world.command(&["mcp-session", "s"]));
                samples.add("prose", day, pipe.time_calls(|| prose(200)));
            }));
        }
        for count in REPOSITORIES {
            trials.push(Box::new(move |samples| {
                let (_pipe, listed) = Pipe::start(quiet.command(&["mcp-session", count]));
                samples.add("repositories", count, listed);
            }));
        }
        trials.push(Box::new(move |samples| {
            quiet.write("client.json", &self.client_file);
            let import = ["mcp-trust", "import", "client.json", "--wrap", "--as", "s=s"];
            samples.add("import memory", "import", cost_of(quiet, &import).1);
            samples.add("import memory", "file", self.client_file.len() as f64 / 1e6);
            fs::remove_dir_all(quiet.data.join("import")).unwrap();
        }));
        trials
    }

    fn report(&self, samples: &Samples) -> Vec<Ratio> {
        [
            (
                "A call with prose after fifty busy servers, to a quiet day",
                "prose",
                ["busy", "quiet"],
                1.5,
            ),
            ("A start with 200 repositories, to 20", "repositories", ["200", "20"], 10.0),
            ("A start with 1,000 repositories, to 200", "repositories", ["1000", "200"], 6.0),
            ("Peak memory of import --wrap, to the file", "import memory", ["import", "file"], 5.0),
        ]
        .map(|(title, measure, subjects, goal)| samples.ratio(title, measure, subjects, goal))
        .into()
    }
}
