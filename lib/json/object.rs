//! One level of a JSON object, with its values left as the text they came in.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits::MESSAGE_PARTS;
use crate::text::excerpt;

#[derive(Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// Refuses a duplicate key, which two readers could settle in two ways.
    pub fn parse(json: &'a str) -> Result<Self> {
        // The parser's own error would quote the whole of a string.
        ensure!(!json.trim_start().starts_with('"'), "a string stands in place of an object");
        let object: Self = serde_json::from_str(json)?;
        let mut seen = HashSet::with_capacity(object.0.len());
        if let Some((key, _)) = object.fields().find(|(key, _)| !seen.insert(*key)) {
            bail!("the key `{}` stands twice in one object", excerpt(key));
        }
        drop(seen);
        Ok(object)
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

/// The text that a JSON string stands for; `None` for any other value.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Text>(json).ok().map(|text| text.0)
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
        Self(String::from("{"))
    }

    pub fn json(&mut self, key: &str, value: &str) -> &mut Self {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        self.0.extend([&quote(key), ":", value]);
        self
    }

    pub fn optional(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        match value {
            Some(value) => self.json(key, value),
            None => self,
        }
    }

    pub fn string(&mut self, key: &str, text: &str) -> &mut Self {
        self.json(key, &quote(text))
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn finish(&mut self) -> String {
        let mut json = std::mem::replace(&mut self.0, String::from("{"));
        json.push('}');
        json
    }
}

#[cfg(test)]
mod tests {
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
        let error = Object::parse(r#"{"name": 1, "n\u0061me": 2}"#).err().unwrap();
        assert_eq!(error.to_string(), "the key `name` stands twice in one object");
    }
}
