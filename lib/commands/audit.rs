//! `mcp-audit`.
