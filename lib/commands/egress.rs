//! `mcp-egress`.
