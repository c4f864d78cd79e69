//! A cause's fix, and how it is put to the person.

use std::fmt;

use crate::base::net::HostRule;
use crate::base::text::shell_line;
use crate::policy::config::{Name, Size};

/// An edit to an entry that may mend it.
#[derive(Clone, Debug)]
pub enum Change {
    Build,
    Host(HostRule),
    /// Makes the mount with this path writable.
    Write(String),
    /// Mounts the workspace, so that the server starts there.
    Workspace,
    Memory(Size),
    Constraint(&'static str),
    Variable(&'static str, &'static str),
}

#[derive(Clone, Debug)]
pub enum Fix {
    Change(Change),
    /// A flag of `add` and `set`, whose value the person must supply or check.
    Flag(String),
    Advice(String),
}

/// A failure with its likely cause.
#[derive(Clone, Debug)]
pub struct Diagnosed {
    pub failure: String,
    pub cause: String,
    pub fix: Fix,
    pub name: Name,
    /// The server is being added, so the fix is a flag of `add`.
    pub is_new: bool,
}

impl Change {
    /// The change as a flag of `add`.
    pub fn flag(&self) -> String {
        match self {
            Self::Build => "--build".to_owned(),
            Self::Host(rule) => shell_line(["--network", &rule.to_string()]),
            Self::Write(path) => shell_line(["--mount", &format!("{path}:write")]),
            Self::Workspace => "--mount .".to_owned(),
            Self::Memory(size) => format!("--memory {}MiB", size.bytes() >> 20),
            Self::Constraint(text) => shell_line(["--constraint", text]),
            Self::Variable(name, value) => format!("--env {name}={value}"),
        }
    }
}

impl Diagnosed {
    pub fn fix_in_words(&self) -> String {
        let flag = match &self.fix {
            Fix::Advice(advice) => return advice.clone(),
            Fix::Flag(flag) => flag.clone(),
            Fix::Change(change) => change.flag(),
        };
        let name = &self.name;
        match (self.is_new, &self.fix) {
            (_, Fix::Change(Change::Write(_))) => format!(
                "`mcp-trust allow {name} {flag}`, or `:write` after that folder when adding it"
            ),
            (true, _) => format!("run this command again with {flag}"),
            (false, Fix::Change(Change::Workspace)) => format!("mcp-trust allow {name} {flag}"),
            (false, Fix::Change(Change::Host(rule))) => {
                format!("mcp-trust allow {name} {}", shell_line([rule.to_string()]))
            }
            (false, _) => format!("mcp-trust set {name} {flag} && mcp-trust approve {name}"),
        }
    }
}

impl fmt::Display for Diagnosed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { failure, cause, .. } = self;
        write!(f, "{failure}\n  likely cause: {cause}\n  fix: {}", self.fix_in_words())
    }
}

impl std::error::Error for Diagnosed {}
