//! The parts of the seatbelt runtime. None makes a call that only macOS has, so all run in tests on
//! Linux.
//!
//! ```text
//! mcp-run ─ mcp-init (`watcher`, `gate`) ─ sandbox-exec ─ [ mcp-init (`confined`, `checks`) ]
//! ```
//!
//! `sandbox-exec` applies the `profile` and becomes the inner `mcp-init`, which makes the checks
//! and becomes the server. So the server is the very process that passed them.

pub mod checks;
pub mod confined;
pub mod gate;
mod members;
#[cfg(test)]
#[path = "../../../../tests/servers/sandbox_exec/model.rs"]
mod model;
pub mod profile;
pub mod watcher;

/// Whether this build can start a server under a profile. A release for Linux only prints
/// profiles, and holds none of the code that would start one.
pub const CAN_START: bool = crate::os::IS_MACOS || cfg!(debug_assertions);
