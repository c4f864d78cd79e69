//! `mcp-http`.
