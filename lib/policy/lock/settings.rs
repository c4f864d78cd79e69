//! The keys of `[mcp]` and `[policy]` that a server's approval pins.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::policy::config::{Age, Entry, Policy, Settings, Size, Transport};

/// The keys, of any table, that cannot change what runs or passes. Every other key is pinned.
pub const HARMLESS: [&str; 6] =
    ["disabled", "start", "start_timeout", "call_timeout", "confirm_timeout", "idle_timeout"];

pub type Pinned = BTreeMap<String, Value>;

/// The keys that apply to this server and differ from their defaults. A key that a later release
/// adds is thus pinned automatically, and changes no lock until it is set.
pub fn pinned(settings: &Settings, policy: &Policy, entry: &Entry) -> Pinned {
    let mut keys = changed(settings);
    keys.extend(changed(policy));
    keys.retain(|key, _| !HARMLESS.contains(&key.as_str()));
    if matches!(entry.transport(), Transport::Http | Transport::HostProcess) {
        keys.retain(|key, _| key != "runtime" && key != "engine");
    }
    if entry.package.is_none() {
        keys.remove("min_release_age");
    }
    // An entry's own key overrides the setting of the same name, and is pinned with the entry.
    if !keys.is_empty() {
        let overridden = fields(entry);
        keys.retain(|key, _| !overridden.contains_key(key));
    }
    keys
}

/// Copies into `approved` each key that is stricter `now`.
pub fn excuse(approved: &mut Pinned, now: &Pinned) {
    for key in ["allow_host_mcp", "cross_server", "on_drift", "max_message", "min_release_age"] {
        if looseness(key, now.get(key)) < looseness(key, approved.get(key)) {
            match now.get(key) {
                Some(value) => approved.insert(key.to_owned(), value.clone()),
                None => approved.remove(key),
            };
        }
    }
}

/// Ranks the values of a key from strict to loose. `None` is its default.
fn looseness(key: &str, value: Option<&Value>) -> i64 {
    match (key, value) {
        ("max_message", value) => {
            let max_message = value.and_then(|it| serde_json::from_value::<Size>(it.clone()).ok());
            Settings { max_message, ..Settings::default() }.max_message() as i64
        }
        (_, None) => 0,
        ("min_release_age", Some(value)) => {
            let age = serde_json::from_value::<Age>(value.clone());
            age.map_or(0, |age| -age.duration().as_secs().cast_signed())
        }
        (_, Some(value)) if value == "confirm" || value == "stop" => -1,
        _ => 1,
    }
}

fn changed<T: Default + Serialize>(table: &T) -> Pinned {
    let (mut keys, defaults) = (fields(table), fields(&T::default()));
    keys.retain(|key, value| defaults.get(key) != Some(value));
    keys
}

fn fields(table: &impl Serialize) -> Pinned {
    serde_json::to_value(table).and_then(serde_json::from_value).expect("a table is a JSON object")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::policy::lock::Grants;

    /// `None` if the key does not take this value.
    fn grants_with(table: &str, key: &str, value: &Value) -> Option<Grants> {
        let mut tables =
            json!({"mcp": {}, "policy": {}, "server": {"name": "s", "package": "npm:s@1.0.0"}});
        tables[table][key] = value.clone();
        if ["position", "stand_in"].contains(&key) {
            tables["server"]["credential"] = "k".into();
        }
        let settings = serde_json::from_value(tables["mcp"].take()).ok()?;
        let policy = serde_json::from_value(tables["policy"].take()).ok()?;
        let entry = serde_json::from_value(tables["server"].take()).ok()?;
        Some(Grants::of(&entry, &settings, &policy, &[], &[]))
    }

    #[test]
    fn every_key_of_the_schema_is_pinned_or_listed_as_harmless() {
        let schema: Value =
            serde_json::from_str(include_str!("../../../man/mcp.schema.json")).unwrap();
        let defined = schema["$defs"].as_object().unwrap();
        let image = format!("a@sha256:{}", "0".repeat(64));
        let samples = json!([true, false, 7, "x", "7MiB", "7d", "env:X", ["x"], {"x": "x"}, image,
            "npm:a@1.0.0", "https://a.test", {"x": {"on": true}},
            [{"name": "k", "position": "bearer"}]]);
        let words = defined.values().filter_map(|it| it["enum"].as_array()).flatten();
        let samples: Vec<_> = samples.as_array().unwrap().iter().chain(words).collect();
        for table in ["mcp", "policy", "server"] {
            for key in defined[table]["properties"].as_object().unwrap().keys() {
                let mut all: Vec<_> =
                    samples.iter().filter_map(|value| grants_with(table, key, value)).collect();
                assert!(!all.is_empty(), "add a sample value for {table}.{key}");
                if key != "stand_in" {
                    all.extend(grants_with("server", "name", &json!("s")));
                }
                let is_pinned = all.iter().any(|grants| *grants != all[0]);
                assert_ne!(is_pinned, HARMLESS.contains(&key.as_str()), "{table}.{key}");
            }
        }
    }
}
