//! `mcp-init`.
