//! Tests that `man/mcp.schema.json` has the keys and words that the code accepts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../man/mcp.schema.json")).unwrap()
}

/// The keys or variants that a type accepts, read from serde's error for an unknown one.
fn expected_by<T: DeserializeOwned>(stranger: &str) -> BTreeSet<String> {
    let error = serde_json::from_str::<T>(stranger).err().unwrap().to_string();
    error.split('`').skip(3).step_by(2).map(str::to_owned).collect()
}

#[track_caller]
fn assert_keys<T: DeserializeOwned>(table: &Value) {
    let keys = table["properties"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(expected_by::<T>(r#"{"?": 0}"#), keys);
    assert_eq!(table["additionalProperties"], false);
}

#[track_caller]
fn assert_words<T: DeserializeOwned>(choice: &Value) {
    let words = serde_json::from_value(choice["enum"].clone()).unwrap();
    assert_eq!(expected_by::<T>(r#""?""#), words);
}

#[test]
fn the_schema_has_exactly_the_keys_that_the_code_takes() {
    let defined = schema()["$defs"].take();
    assert_keys::<Written>(&schema());
    assert_keys::<Settings>(&defined["mcp"]);
    assert_keys::<Policy>(&defined["policy"]);
    assert_keys::<Credential>(&defined["credential"]);
    assert_keys::<Binding>(&defined["binding"]);
    assert_keys::<Entry>(&defined["server"]);
    assert_keys::<CredentialUse>(&defined["credential_use"]);
    assert_keys::<ToolPolicy>(&defined["tool"]);
}

#[test]
fn the_schema_has_exactly_the_words_that_the_code_takes() {
    let defined = schema()["$defs"].take();
    assert_words::<Runtime>(&defined["runtime"]);
    assert_words::<Engine>(&defined["engine"]);
    assert_words::<Transport>(&defined["transport"]);
    assert_words::<Start>(&defined["start"]);
    assert_words::<OnDrift>(&defined["on_drift"]);
    assert_words::<CrossServer>(&defined["cross_server"]);
    assert_words::<Ask>(&defined["ask"]);
    assert_words::<OnUnlisted>(&defined["on_unlisted"]);
    assert_words::<Role>(&defined["role"]);
    assert_words::<Effect>(&defined["effect"]);
}
