//! `mcp-hash`.
