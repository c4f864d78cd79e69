//! A whole session beside the floors and the peers. `scripts/bench` runs it.

mod busy_day;
mod floors;
mod growth;
mod pipe;
mod real_servers;
mod samples;
mod soak;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../suite/support/mod.rs"]
mod support;

#[path = "../statistics.rs"]
mod statistics;

use samples::{Part, Ratio, Samples};

const ROUNDS: usize = 9;

type SetUp = fn() -> Box<dyn Part>;

const PARTS: [(&str, SetUp); 4] = [
    ("floors", || Box::new(floors::Floors::new())),
    ("busy-day", || Box::new(busy_day::BusyDay::new())),
    ("real-servers", || Box::new(real_servers::RealServers::new())),
    ("growth", || Box::new(growth::Growth::new())),
];

fn main() {
    let is_named = |name: &str| std::env::args().any(|word| word == name);
    if is_named("soak") {
        return soak::run();
    }
    let runs_all = !PARTS.iter().any(|(name, _)| is_named(name));
    let chosen = PARTS.iter().filter(|(name, _)| runs_all || is_named(name));
    let parts: Vec<_> = chosen.map(|(_, set_up)| set_up()).collect();
    let mut trials: Vec<_> = parts.iter().flat_map(|part| part.trials()).collect();

    // The first round warms every cache, and is not counted.
    trials.iter().for_each(|trial| trial(&mut Samples::default()));
    let (mut samples, mut order) = (Samples::default(), fastrand::Rng::with_seed(1));
    for _ in 0..ROUNDS {
        order.shuffle(&mut trials);
        trials.iter().for_each(|trial| trial(&mut samples));
    }
    Ratio::print_all(&Vec::from_iter(parts.iter().flat_map(|part| part.report(&samples))));
}
