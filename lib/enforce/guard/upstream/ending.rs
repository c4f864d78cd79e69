//! How a server ended, and how that is put to the person.

use anyhow::Error;

use crate::base::net::HostRule;
use crate::base::text;
use crate::enforce::causes::Evidence;
use crate::policy::spec::Spec;

#[derive(Clone)]
pub struct Ending {
    /// Such as "exited with status 3". It holds no text of the server's.
    pub brief: String,
    /// Why `mcp-run` or `mcp-http` failed, if it was they that did.
    pub step_failure: Option<String>,
    /// Its sandbox was stopped because the host replaced a protected file.
    pub is_stale: bool,
    /// The redacted end of stderr.
    pub stderr: String,
    /// The last host that it was refused as unlisted.
    pub refused: Option<HostRule>,
}

impl Ending {
    pub fn for_person(&self) -> String {
        self.step_failure.clone().unwrap_or_else(|| format!("it {}", self.brief))
            + &self.quoted_stderr()
    }

    /// Turns the text of a failed start into an error, with its likely cause and fix.
    pub fn explain(&self, spec: &Spec, text: &str) -> Error {
        Evidence { entry: &spec.entry, text, refused: self.refused.as_ref() }.into_error()
    }

    /// Each line is marked as the server's, so that none can pass for one of ours.
    pub fn quoted_stderr(&self) -> String {
        let lines = self.stderr.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let quoted: String = lines.map(|line| format!("\n  | {}", text::visible(line))).collect();
        if quoted.is_empty() { quoted } else { format!("\n  the end of its stderr:{quoted}") }
    }
}
