//! `mcp-guard`.
