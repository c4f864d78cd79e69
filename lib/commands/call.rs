//! `mcp-call`.
