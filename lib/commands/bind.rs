//! `mcp-bind`.
