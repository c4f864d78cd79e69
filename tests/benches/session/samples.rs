//! What is measured, and the table that compares it with the goals.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::statistics::median;
use crate::support::{Run, World, command_path, example_path};

/// One part of the benchmark. Its trials are shuffled among those of the other parts.
pub trait Part {
    fn trials(&self) -> Vec<Trial<'_>>;
    /// Prints any table of its own, and gives its rows of the common one.
    fn report(&self, samples: &Samples) -> Vec<Ratio>;
}

pub type Trial<'a> = Box<dyn Fn(&mut Samples) + 'a>;

/// Samples by what was measured, and of what.
#[derive(Default)]
pub struct Samples(BTreeMap<(String, String), Vec<f64>>);

impl Samples {
    pub fn add(&mut self, measure: &str, subject: &str, value: f64) {
        self.0.entry((measure.to_owned(), subject.to_owned())).or_default().push(value);
    }

    pub fn median(&self, measure: &str, subject: &str) -> f64 {
        median(self.0[&(measure.to_owned(), subject.to_owned())].clone())
    }

    /// One subject's median to another's. A measure is in milliseconds unless it is of memory.
    pub fn ratio(&self, title: &str, measure: &str, subjects: [&str; 2], goal: f64) -> Ratio {
        let unit = if measure.ends_with("memory") { "MB" } else { "ms" };
        let values = subjects.map(|subject| self.median(measure, subject));
        Ratio { title: title.to_owned(), values, unit, goal }
    }
}

pub struct Ratio {
    pub title: String,
    pub values: [f64; 2],
    pub unit: &'static str,
    pub goal: f64,
}

impl Ratio {
    pub fn print_all(rows: &[Self]) {
        println!("\n| Measure | Ours | Beside | Ratio | Goal | |\n|---|---|---|---|---|---|");
        for Self { title, values: [ours, beside], unit, goal } in rows {
            let (ratio, digits) = (ours / beside, if *beside < 1.0 { 3 } else { 1 });
            let verdict = if ratio <= *goal { "met" } else { "MISSED" };
            println!(
                "| {title} | {ours:.digits$} {unit} | {beside:.digits$} {unit} | {ratio:.2} | {goal} | {verdict} |"
            );
        }
    }
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// Runs one of our commands, and gives its milliseconds and its peak memory in MB.
pub fn cost_of(world: &World, words: &[&str]) -> (f64, f64) {
    let (mut timed, mut report) = (world.program("time"), String::new());
    timed.args(["-f", "%M"]).arg(command_path(words[0])).args(&words[1..]);
    let time = milliseconds(|| report = timed.run().ok().stderr);
    (time, report.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6)
}

/// Adds and approves `example-server` under this name.
pub fn add_example(world: &World, name: &str, flags: &[&str]) {
    let server = example_path("example-server");
    let add =
        ["mcp-trust", "add", name, "--read=*", "--yes", "--command", server.to_str().unwrap()];
    world.run(&[&add, flags].concat()).ok();
}
