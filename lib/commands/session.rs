//! `mcp-session`.
