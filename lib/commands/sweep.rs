//! `mcp-sweep`.
