//! Plumbing that knows nothing of MCP or of policy: text, JSON, files, hosts, secrets and output.

pub mod cli;
pub mod digest;
pub mod files;
pub mod host_programs;
pub mod input_limits;
pub mod json;
pub mod layout;
pub mod net;
pub mod places;
pub mod secrets;
pub mod sweep;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod worker_pool;
