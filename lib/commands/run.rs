//! `mcp-run`.
