//! An OAuth document, read as its writer means it. Providers put numbers in quotes, text in place
//! of a list, and `null` or `""` for what is absent.

use serde::Deserialize;
use serde_json::{Map, Value};
use url::form_urlencoded;

/// Not `Debug`, since it can hold tokens.
#[derive(Default, Deserialize)]
pub struct Document(Map<String, Value>);

impl Document {
    pub fn of_json(body: &[u8]) -> Option<Self> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        serde_json::from_slice(body).ok().map(Self)
    }

    pub fn of_form(form: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(form.trim_ascii());
        Self(pairs.map(|(name, value)| (name.into_owned(), value.into())).collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| !value.is_null())
    }

    /// A string that is not empty, or a number as text.
    pub fn text(&self, key: &str) -> Option<String> {
        text_of(self.0.get(key)?)
    }

    /// The items of a list, or the words of a string.
    pub fn list(&self, key: &str) -> Vec<String> {
        match self.0.get(key) {
            Some(Value::Array(items)) => items.iter().filter_map(text_of).collect(),
            Some(Value::String(words)) => words.split_whitespace().map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }

    pub fn lists(&self, key: &str, item: &str) -> bool {
        self.list(key).iter().any(|listed| listed == item)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| *value == true || *value == "true")
    }

    pub fn inner(&self, key: &str) -> Option<Self> {
        self.0.get(key)?.as_object().cloned().map(Self)
    }
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
