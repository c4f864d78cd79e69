//! The code behind the mcp-confine commands.
//!
//! The commands, with their flags, JSON and exit codes, are the interface. This library exists so
//! that they can share code, and offers no API of its own. `docs/architecture.md` is the map.

// What only a sandbox uses is left over elsewhere.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

// What each file of `bin/` calls.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod commands;
#[doc(hidden)]
pub mod flags;

// What `scripts/fuzz` calls.
#[cfg(any(test, fuzzing))]
pub mod fuzz;

// The gate, the front door and the driver, which compose the steps.
mod doctor;
mod gate;
mod import;
mod session;
mod trust;

// The steps.
mod approval;
mod audit;
mod code;
mod confirm;
mod credentials;
mod egress;
mod guard;
mod remote;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/without_linux.rs")]
mod sandbox;

// Types that the steps share.
mod config;
mod events;
mod lock;
mod manifest;
mod protocol;
mod spec;
mod workspaces;

// Tools that know nothing of MCP.
mod digest;
mod files;
mod host_programs;
mod json;
mod layout;
mod limits;
mod net;
mod places;
mod secrets;
mod sweep;
mod sys;
#[cfg(test)]
mod testing;
mod text;
