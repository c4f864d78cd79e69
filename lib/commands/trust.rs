//! `mcp-trust`.
