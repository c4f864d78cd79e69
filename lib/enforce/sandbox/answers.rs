//! What the front door is told of runtimes.

use anyhow::Result;
use serde::Serialize;

pub struct Assessment {
    /// The runtime that the entry would get now, or why it is unavailable.
    pub runtime: Result<String>,
    /// What the person should know before approving it.
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub runtime: &'static str,
    pub works: bool,
    pub detail: String,
    pub fix: Option<String>,
}
