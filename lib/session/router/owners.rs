//! Which server a resource's URI belongs to.
//!
//! URIs stay as servers write them, so that links in results work. One that another server already
//! answers for is listed as `mcp-confine:SERVER/URI` instead, so nobody can take over its reads.

use std::collections::HashMap;

const QUALIFIED: &str = "mcp-confine:";
/// So that a server cannot fill the memory with URIs.
const CLAIMS_PER_SERVER: usize = 50_000;
const LONGEST_URI: usize = 2_048;

#[derive(Default)]
pub struct Owners {
    exact: HashMap<String, usize>,
    claims: HashMap<usize, usize>,
    /// Each template, with its owner.
    templates: Vec<(String, usize)>,
}

pub fn qualified(server: &str, uri: &str) -> String {
    format!("{QUALIFIED}{server}/{uri}")
}

/// The server's name and its own URI.
pub fn unqualified(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix(QUALIFIED)?.split_once('/')
}

impl Owners {
    pub fn of(&self, uri: &str) -> Option<usize> {
        let fitting = self
            .templates
            .iter()
            .rev()
            .filter(|(template, _)| uri.starts_with(fixed_start(template)));
        let by_template = || {
            fitting.max_by_key(|(template, _)| fixed_start(template).len()).map(|(_, owner)| *owner)
        };
        self.exact.get(uri).copied().or_else(by_template)
    }

    /// Whether the plain URI leads to this server from now on.
    pub fn claim(&mut self, member: usize, uri: &str) -> bool {
        if uri.starts_with(QUALIFIED) {
            return false;
        }
        if let Some(owner) = self.of(uri) {
            return owner == member;
        }
        let claims = self.claims.entry(member).or_default();
        if *claims >= CLAIMS_PER_SERVER || uri.len() > LONGEST_URI {
            return false;
        }
        *claims += 1;
        self.exact.insert(uri.to_owned(), member);
        true
    }

    pub fn claim_template(&mut self, member: usize, template: &str) -> bool {
        let start = fixed_start(template);
        let is_contested = |(other, owner): &(String, usize)| {
            *owner != member && start.starts_with(fixed_start(other))
        };
        // One with no fixed scheme would answer for everything.
        if !start.contains(':')
            || start.starts_with(QUALIFIED)
            || self.templates.iter().any(is_contested)
        {
            return false;
        }
        if !self.templates.iter().any(|(known, _)| known == template) {
            self.templates.push((template.to_owned(), member));
        }
        true
    }
}

fn fixed_start(template: &str) -> &str {
    template.split('{').next().unwrap_or_default()
}
