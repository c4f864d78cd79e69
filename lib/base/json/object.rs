//! A shallow view of a JSON object, whose values stay unparsed text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::base::input_limits::MESSAGE_PARTS;
use crate::base::text::excerpt;

#[derive(Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// Parses the top level. Duplicate keys are refused, since parsers disagree on which one wins.
    pub fn parse(json: &'a str) -> Result<Self> {
        // The parser's own error would quote the whole of a string.
        ensure!(!json.trim_start().starts_with('"'), "a string stands in place of an object");
        let object: Self = serde_json::from_str(json)?;
        if let Some(key) = object.repeated_key() {
            bail!("the key `{}` stands twice in one object", excerpt(key));
        }
        Ok(object)
    }

    fn repeated_key(&self) -> Option<&str> {
        let mut keys = self.fields().map(|(key, _)| key);
        // For a few keys, comparing is faster than hashing.
        if self.0.len() <= 8 {
            let is_repeated = |at, key| self.0[..at].iter().any(|(other, _)| other == key);
            return keys.enumerate().find_map(|(at, key)| is_repeated(at, key).then_some(key));
        }
        let mut seen = HashSet::with_capacity(self.0.len());
        keys.find(|key| !seen.insert(*key))
    }

    /// A field's JSON text. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.get_even_null(key).filter(|value| *value != "null")
    }

    pub fn get_even_null(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        string(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Self> {
        Self::parse(self.get(key)?).ok()
    }

    /// The JSON text of each item of a list, one at a time, since there can be millions.
    pub fn list(&self, key: &str) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
        let mut rest = self.get(key)?.strip_prefix('[')?;
        Some(std::iter::from_fn(move || {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',']);
            let item = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest));
            let item = item.ok()?.get();
            rest = &rest[item.len()..];
            Some(item)
        }))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }
}

/// Decodes a JSON string, or returns `None` for any other value.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    match json.as_bytes() {
        [b'"', inner @ .., b'"'] if is_plain_word(inner) => Some(json[1..json.len() - 1].into()),
        _ => serde_json::from_str::<Text>(json).ok().map(|text| text.0),
    }
}

/// Whether the text is short and needs no escaping. This is the fast path for keys and names.
fn is_plain_word(text: &[u8]) -> bool {
    text.len() <= 64 && !text.iter().any(|byte| matches!(byte, 0..b' ' | b'"' | b'\\'))
}

/// A list of items that are already JSON text.
pub fn join(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut list = String::from("[");
    for item in items {
        list.extend([if list.len() > 1 { "," } else { "" }, item.as_ref()]);
    }
    list + "]"
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string can always be written")
}

/// Adds `text` as a JSON string.
pub fn push_quoted(json: &mut String, text: &str) {
    if !is_plain_word(text.as_bytes()) {
        return json.push_str(&quote(text));
    }
    json.push('"');
    json.push_str(text);
    json.push('"');
}

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Fields;

        impl<'de> Visitor<'de> for Fields {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                let mut fields = Vec::new();
                while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
                    if fields.len() == MESSAGE_PARTS {
                        return Err(A::Error::custom(format_args!(
                            "an object has more than the limit of {MESSAGE_PARTS} keys"
                        )));
                    }
                    fields.push((key, value.get()));
                }
                Ok(Object(fields))
            }
        }

        from.deserialize_map(Fields)
    }
}

/// Builds an object from values that are already JSON text.
pub struct ObjectWriter(String);

impl ObjectWriter {
    pub fn new() -> Self {
        Self(String::new())
    }

    pub fn json(&mut self, key: &str, value: &str) -> &mut Self {
        self.begin_field(key, value.len()).push_str(value);
        self
    }

    fn begin_field(&mut self, key: &str, value_length: usize) -> &mut String {
        let opening = if self.is_empty() { '{' } else { ',' };
        // Reserve some extra, so that most objects need only one allocation.
        self.0.reserve(key.len() + value_length + 64);
        self.0.push(opening);
        push_quoted(&mut self.0, key);
        self.0.push(':');
        &mut self.0
    }

    pub fn optional(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        match value {
            Some(value) => self.json(key, value),
            None => self,
        }
    }

    pub fn string(&mut self, key: &str, text: &str) -> &mut Self {
        push_quoted(self.begin_field(key, text.len()), text);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(&mut self) -> String {
        let ending = if self.is_empty() { "{}" } else { "}" };
        std::mem::take(&mut self.0) + ending
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_keep_their_spelling() {
        let object =
            Object::parse(r#"{"n": 9007199254740993123, "s": "\u0041", "z": null}"#).unwrap();
        assert_eq!(object.get("n"), Some("9007199254740993123"));
        assert_eq!(object.string("s").as_deref(), Some("A"));
        assert_eq!(object.get("z"), None);
    }

    #[test]
    fn a_list_gives_each_item_as_it_is_written() {
        let object = Object::parse(r#"{"l": [ 1.50 , "]," ,{"a": [2]},null], "e": [ ]}"#).unwrap();
        assert!(object.list("l").unwrap().eq(["1.50", r#""],""#, r#"{"a": [2]}"#, "null"]));
        assert_eq!(join(object.list("e").unwrap()), "[]");
    }

    #[test]
    fn a_key_spelled_two_ways_is_a_duplicate() {
        for others in 0..12 {
            let between: String = (0..others).map(|key| format!(r#""{key}": 0, "#)).collect();
            let json = format!(r#"{{"name": 1, {between}"n\u0061me": 2}}"#);
            let error = Object::parse(&json).err().unwrap();
            assert_eq!(error.to_string(), "the key `name` stands twice in one object");
        }
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn short_strings_are_read_and_written_as_serde_json_does(text in r#"[a"\\\x00\x1f \x7fé]{0,5}"#) {
            let written = ObjectWriter::new().string(&text, &text).finish();
            prop_assert_eq!(written, serde_json::json!({&text: text}).to_string());
            for json in [format!("\"{text}\""), quote(&text), text] {
                prop_assert_eq!(string(&json).map(String::from), serde_json::from_str(&json).ok());
            }
        }
    }
}
