//! What unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run, and write no file.
pub fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
