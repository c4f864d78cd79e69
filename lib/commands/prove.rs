//! `mcp-prove`.
