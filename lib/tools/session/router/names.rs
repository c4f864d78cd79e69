//! `server__tool` names that every client accepts, and that none confuses.
//!
//! Clients fold `.`, `-`, `/` and space to `_`, and add prefixes of their own within 64 characters.

use std::collections::HashMap;

use crate::base::digest;

pub const SEPARATOR: &str = "__";
const LONGEST: usize = 55;
const LONGEST_PREFIX: usize = 24;

/// Picks one prefix per server. None holds the separator, so no server can take over another's
/// names.
pub fn prefixes(servers: &[&str]) -> Vec<String> {
    let without_separator = |name: &str| {
        let name = valid(name).replace("--", "-");
        let parts: Vec<_> = name
            .split('_')
            .map(|part| part.trim_matches('-'))
            .filter(|part| !part.is_empty())
            .collect();
        parts.join("_").replace("--", "-0")
    };
    distinct(servers, LONGEST_PREFIX, without_separator)
}

pub fn exposed(prefix: &str, items: &[&str]) -> Vec<String> {
    let names = distinct(items, LONGEST - prefix.len() - SEPARATOR.len(), valid);
    names.into_iter().map(|name| format!("{prefix}{SEPARATOR}{name}")).collect()
}

fn valid(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

/// Makes names safe and unique. One that is too long, or that a client could confuse with another,
/// gets a hash suffix.
fn distinct(names: &[&str], longest: usize, plain: impl Fn(&str) -> String) -> Vec<String> {
    let folded = |name: &str| name.replace('-', "_");
    let hashed = |name: &str| {
        let start: String = plain(name).chars().take(longest - 9).collect();
        format!("{}_{}", start.trim_end_matches(['_', '-']), &digest::file_name_for(name)[..8])
    };
    // Hashed forms count too, or a server could name a tool after another's.
    let mut uses: HashMap<String, usize> = HashMap::new();
    for name in names {
        for form in [plain(name), hashed(name)] {
            *uses.entry(folded(&form)).or_default() += 1;
        }
    }
    let choose = |name: &&str| match plain(name) {
        plain if (1..=longest).contains(&plain.len()) && uses[&folded(&plain)] == 1 => plain,
        _ => hashed(name),
    };
    names.iter().map(choose).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_names_stay_readable() {
        assert_eq!(prefixes(&["notion", "my-files", "a.b"]), ["notion", "my-files", "a_b"]);
        assert_eq!(
            exposed("git", &["create-page", "repo.log"]),
            ["git__create-page", "git__repo_log"]
        );
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn names_are_valid_and_distinct_after_any_folding(
            servers in prop::collection::hash_set("[ab][ab._-]{0,4}|[a-z]{30,64}", 1..6),
            tools in prop::collection::hash_set("[ab ./_é-]{0,3}|a{60}[ab]{1,3}", 1..12),
        ) {
            let servers: Vec<&str> = servers.iter().map(String::as_str).collect();
            let tools: Vec<&str> = tools.iter().map(String::as_str).collect();
            let mut seen = HashSet::new();
            for prefix in prefixes(&servers) {
                for name in exposed(&prefix, &tools) {
                    prop_assert!(name.len() <= LONGEST && valid(&name) == name, "{name}");
                    prop_assert_eq!(name.split_once(SEPARATOR).unwrap().0, &prefix);
                    prop_assert!(seen.insert(name.replace('-', "_")), "{name}");
                }
            }
        }
    }
}
