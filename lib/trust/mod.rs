//! The person's front door: what `mcp-trust` does.

pub mod entries;
pub mod record;
pub mod tools;
