//! Which server a resource's URI belongs to.
//!
//! URIs stay as servers write them, so that links in results work. One that another server already
//! owns is listed as `mcp-confine:SERVER/URI` instead, so nobody can take over its reads.

use std::collections::{BTreeSet, HashMap};

const QUALIFIED: &str = "mcp-confine:";
/// The most URIs that one server may own, which bounds memory.
const CLAIMS_PER_SERVER: usize = 50_000;
const LONGEST_URI: usize = 2_048;
/// The longest template prefix. A look-up tries each length that is in use.
const LONGEST_START: usize = 200;

#[derive(Default)]
pub struct Owners {
    exact: HashMap<String, usize>,
    claims: HashMap<usize, usize>,
    /// The owner of each template, by what stands before its first variable.
    starts: HashMap<String, usize>,
    lengths_of_starts: BTreeSet<usize>,
}

pub fn qualified(server: &str, uri: &str) -> String {
    format!("{QUALIFIED}{server}/{uri}")
}

/// Splits a qualified URI into the server's name and the server's own URI.
pub fn unqualified(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix(QUALIFIED)?.split_once('/')
}

impl Owners {
    pub fn of(&self, uri: &str) -> Option<usize> {
        self.exact.get(uri).copied().or_else(|| self.by_template(uri))
    }

    /// The owner of the template that `uri` fits most closely.
    fn by_template(&self, uri: &str) -> Option<usize> {
        let mut lengths = self.lengths_of_starts.range(..=uri.len()).rev();
        lengths.find_map(|length| self.starts.get(uri.get(..*length)?).copied())
    }

    /// Tries to claim a URI for a member, and returns whether the member now owns it.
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
        let start = template.split('{').next().unwrap_or_default();
        // A template with no fixed scheme would match every URI.
        if !start.contains(':') || start.starts_with(QUALIFIED) || start.len() > LONGEST_START {
            return false;
        }
        if self.by_template(start).is_some_and(|owner| owner != member) {
            return false;
        }
        self.starts.insert(start.to_owned(), member);
        self.lengths_of_starts.insert(start.len());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_template_owns_a_uri_and_none_is_claimed_inside_anothers() {
        let mut owners = Owners::default();
        assert!(
            owners.claim_template(0, "notes://day/{n}") && owners.claim_template(1, "notes:{x}")
        );
        assert!(!owners.claim_template(1, "notes://day/1/{n}") && !owners.claim_template(1, "{x}"));
        assert!(owners.claim_template(0, "notes://day/{n}"), "a later list keeps its claim");
        let of = ["notes://day/1", "notes://dayé", "note"].map(|uri| owners.of(uri));
        assert_eq!(of, [Some(0), Some(1), None]);
    }

    /// With a search through every template for each, this takes minutes.
    #[test]
    fn the_most_templates_and_the_most_links_go_together() {
        let mut owners = Owners::default();
        assert!((0..10_000).all(|n| owners.claim_template(0, &format!("t://{n}/{{x}}"))));
        let claimed = (0..60_000).filter(|n| owners.claim(1, &format!("link://{n}")));
        assert_eq!(claimed.count(), CLAIMS_PER_SERVER);
    }
}
