//! Which imported keys get a stand-in.
//!
//! The server worked with its real key, and should go on working. So beside the obstacles that `add`
//! knows, a key that is likely to be signed with, or to be no key at all, stays real.

use super::translate::Draft;
use crate::base::secrets::{ends_as_a_secret, names_a_secret, shapes};
use crate::enforce::credentials::{parts_obstacle, stand_in_obstacle};
use crate::policy::config::{CredentialUse, Entry, Position};
use crate::tools::catalog::Profile;

/// What is known of a server and of all its keys.
pub struct Judge {
    profile: Option<&'static Profile>,
    /// The variables that hold its keys.
    variables: Vec<String>,
}

impl Judge {
    pub fn of(draft: &Draft) -> Self {
        Self { profile: draft.profile(), variables: draft.key_variables().cloned().collect() }
    }

    /// Why the server needs the real key, in words that follow "since". `value` is absent if it
    /// cannot be read yet.
    pub fn obstacle(
        &self,
        entry: &Entry,
        used: &CredentialUse,
        value: Option<&str>,
    ) -> Option<&'static str> {
        if entry.env.iter().any(|(name, value)| skips_certificates(name, value)) {
            return Some("it is set to accept any certificate, which the proxy would not");
        }
        let known = self.profile.and_then(|it| it.key(&used.position));
        stand_in_obstacle(entry, used, value).or_else(|| match (known, &used.position) {
            (Some(key), _) => (!key.stand_in).then_some("the catalog's profile has none"),
            (None, Position::Env(variable)) => doubt(variable, value, &self.variables),
            (None, _) => None,
        })
    }
}

/// As in `JIRA_SSL_VERIFY=false`, `NODE_TLS_REJECT_UNAUTHORIZED=0` or `TLS_SKIP_VERIFY=true`.
fn skips_certificates(name: &str, value: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| name.to_ascii_uppercase().contains(word));
    let is = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word));
    match has(&["SKIP", "INSECURE", "DISABLE", "IGNORE", "NO_VERIFY"]) {
        true => has(&["SSL", "TLS", "CERT", "VERIFY", "INSECURE"]) && is(&["1", "true", "yes"]),
        false => has(&["VERIFY", "REJECT_UNAUTHORIZED"]) && is(&["0", "false", "no"]),
    }
}

fn doubt(variable: &str, value: Option<&str>, variables: &[String]) -> Option<&'static str> {
    let is_a_key = match value {
        Some(value) => names_a_secret(variable) || !shapes::find(value).is_empty(),
        None => ends_as_a_secret(variable),
    };
    let vendor = |name: &str| name.split('_').next().map(str::to_ascii_lowercase);
    // The proxy signs anew for AWS, and a secret key such as `sk_live_…` is sent as it is.
    let is_sent = value.is_some_and(|it| it.starts_with("sk_") || it.starts_with("sk-"));
    let signs = |name: &String| {
        let lower = name.to_ascii_lowercase();
        lower.contains("secret") && !lower.ends_with("aws_secret_access_key")
    };
    let has_a_secret = variables.iter().any(|it| vendor(it) == vendor(variable) && signs(it));
    if !is_a_key {
        Some("it may be an identifier, which goes where no stand-in is swapped")
    } else if has_a_secret && !is_sent {
        Some("it is or comes with a secret, with which requests are usually signed")
    } else {
        value.and_then(parts_obstacle)
    }
}
