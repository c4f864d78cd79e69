//! The offer to start a server on demand and to stop it when it is idle.

use super::proposal::Proposal;
use crate::mcp::manifest::Kind;
use crate::policy::config::{Entry, Start};

const IDLE_SECONDS: f64 = 300.0;

/// Words in a tool's name which suggest that one call leaves something in memory for the next.
#[rustfmt::skip]
const SIGNS_OF_STATE: &[&str] = &[
    "activate", "attach", "begin", "browser", "close", "connect", "init", "initialize", "launch",
    "load", "login", "navigate", "open", "select", "session", "start", "stop", "switch",
    "use", "watch",
];

pub fn apply(entry: &mut Entry) {
    entry.start = Some(Start::Lazy);
    entry.idle_timeout = entry.idle_timeout.or(IDLE_SECONDS.try_into().ok());
}

/// Whether a new server is worth the offer. Only its user can know that it keeps no state.
pub fn suits(proposal: &Proposal) -> bool {
    let (spec, live) = (&proposal.spec, &proposal.live);
    spec.approval.is_none()
        && spec.entry.start.is_none()
        && spec.idle_timeout().is_none()
        && spec.entry.url.is_none()
        && !spec.entry.dev
        && !live.features.subscribe
        && !live.manifest.items(Kind::Tool).any(|(name, _)| suggests_state(name))
}

/// The offer for these servers. `how` is what takes it, such as a command.
pub fn offer(names: &[&str], how: &str) -> String {
    let (keep, it) = if names.len() == 1 { ("keeps", "it") } else { ("keep", "each") };
    format!(
        "If {} {keep} nothing in memory between calls, {how} to start {it} at its first call and \
         stop it after {} idle minutes.",
        names.join(", "),
        IDLE_SECONDS / 60.0
    )
}

/// What takes the offer at the question of a review.
pub const BY_ANSWER: &str = "answer l in place of y";

/// That answer, for the list of answers in the question.
pub fn in_a_question(is_offered: bool) -> &'static str {
    if is_offered { "l for lazy, " } else { "" }
}

pub fn is_taken(answer: &str) -> bool {
    answer.eq_ignore_ascii_case("l")
}

fn suggests_state(tool: &str) -> bool {
    let mut spaced = String::new();
    for (c, before) in tool.chars().zip(" ".chars().chain(tool.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(c.to_ascii_lowercase());
    }
    let mut words = spaced.split(|c: char| !c.is_alphanumeric());
    words.any(|word| SIGNS_OF_STATE.contains(&word) || word.ends_with("thinking"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_is_suspected_by_whole_words_in_any_spelling() {
        for name in
            ["browser_click", "openDocument", "CLOSE-TAB", "db.connect", "sequentialthinking"]
        {
            assert!(suggests_state(name), "{name}");
        }
        for name in ["get_user", "download_file", "list_openings", "getCurrentTime"] {
            assert!(!suggests_state(name), "{name}");
        }
    }
}
