//! Carrying an entry's time-outs over.
//!
//! They also stay in the client's file, and the client enforces them. So only one that is longer
//! than ours needs a key.

use serde_json::Value;

use super::clients::Client;
use crate::policy::config::Entry;

const WEEK: f64 = 604_800.0;

/// Raises the entry's time-outs to the client's. Gives a line for each.
pub fn carry_over(from: &Value, client: Option<Client>, entry: &mut Entry) -> Vec<String> {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let millis = |value: &Value| number(value).map(|count| count / 1000.0);
    let timeout = &from["timeout"];
    let general = number(timeout).map(|count| {
        // Clients that are not known here differ, and none waits for less than a second.
        let is_seconds = client.map_or(count <= 3600.0, |client| client.facts().counts_seconds);
        if is_seconds { count } else { count / 1000.0 }
    });
    let start = [
        number(&from["startup_timeout_sec"]),
        millis(&from["startup_timeout_ms"]),
        millis(&timeout["startup"]),
        general,
    ];
    let call = [number(&from["tool_timeout_sec"]), millis(&timeout["execution"]), general];

    let usual = [entry.start_timeout(), entry.call_timeout()];
    let keys = [
        ("start_timeout", &start[..], &mut entry.start_timeout),
        ("call_timeout", &call[..], &mut entry.call_timeout),
    ];
    let mut notes = Vec::new();
    for ((key, written, ours), usual) in keys.into_iter().zip(usual) {
        let theirs = written.iter().flatten().next();
        if let Some(seconds) = theirs.filter(|it| **it > usual.as_secs_f64()).map(|it| it.min(WEEK))
        {
            *ours = seconds.try_into().ok();
            notes.push(format!("{key} is {seconds} seconds, as the client allows"));
        }
    }
    notes
}
