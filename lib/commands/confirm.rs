//! `mcp-confirm`.
