//! `mcp.toml` and `mcp.lock` as people write and save them.

mod errors;
mod locks;
mod saving;
