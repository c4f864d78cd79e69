//! The code behind the mcp-confine commands.
//!
//! The commands, with their flags, JSON and exit codes, are the interface. This library exists so
//! that they can share code, and offers no API of its own. `docs/architecture.md` is the map.

// Much of the portable code serves only Linux's runtimes, and the lints on Linux cover it.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

// The layers. Each uses only those that come before it in `tests/suite/layers.rs`.
mod base;
mod enforce;
mod mcp;
mod os;
mod policy;
mod tools;

// What each file of `bin/` calls.
#[doc(hidden)]
pub use {base::cli, policy::flags, tools::commands};

// What `scripts/fuzz` calls.
#[cfg(any(test, fuzzing))]
pub mod fuzz;
