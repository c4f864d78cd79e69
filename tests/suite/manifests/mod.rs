//! `mcp-hash`.

mod canonical;
mod diffs;
mod gate;
mod grants;
mod pages;
