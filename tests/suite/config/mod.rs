//! `mcp.toml` and `mcp.lock` as people write and save them.

mod errors;
mod locks;
mod mount_paths;
mod released;
mod saving;
