//! A JSON value in canonical form: RFC 8785, except that integers stay exact.

use std::fmt::{self, Write};
use std::{iter, slice};

use anyhow::{Context, Result, bail};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Extent, check_depth, quote, repair_surrogates, string, tokens};
use crate::base::text::excerpt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Json {
    Null,
    Bool(bool),
    /// The canonical spelling.
    Number(String),
    String(String),
    List(Vec<Json>),
    Object(Fields),
}

impl Json {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str::<IgnoredAny>(json).context("not JSON")?;
        check_depth(json)?;
        Extent::default().add(json)?;
        let mut repaired = json.as_bytes().to_vec();
        repair_surrogates(&mut repaired);
        Self::of_valid(str::from_utf8(&repaired)?)
    }

    /// Converts one of our own values. No input limit applies.
    pub fn of(value: &impl Serialize) -> Result<Self> {
        Self::of_valid(&serde_json::to_string(value)?)
    }

    fn of_valid(json: &str) -> Result<Self> {
        read_value(&mut tokens(json).map(|(token, _)| token))?.context("not JSON")
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(fields) => fields.get(key),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }
}

/// The canonical text.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits) => f.write_str(digits),
            Self::String(text) => f.write_str(&quote(text)),
            Self::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_char(']')
            }
            Self::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
                f.write_char('{')?;
                for (index, (key, value)) in fields.into_iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quote(key))?;
                }
                f.write_char('}')
            }
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(value) => to.serialize_bool(*value),
            Self::Number(digits) => serde_json::from_str::<&RawValue>(digits)
                .map_err(serde::ser::Error::custom)?
                .serialize(to),
            Self::String(text) => to.serialize_str(text),
            Self::List(items) => to.collect_seq(items),
            Self::Object(fields) => to.collect_map(fields),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(from)?.get()).map_err(serde::de::Error::custom)
    }
}

/// Reads the next value from validated JSON. Returns `None` at the end of a list or object.
fn read_value<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Result<Option<Json>> {
    Ok(Some(match tokens.next() {
        None | Some("]" | "}") => return Ok(None),
        Some("[") => {
            let mut items = Vec::new();
            while let Some(item) = read_value(tokens)? {
                items.push(item);
            }
            Json::List(tight(items))
        }
        Some("{") => {
            let mut fields = Vec::new();
            while let Some(Json::String(key)) = read_value(tokens)? {
                fields.push((key, read_value(tokens)?.context("not JSON")?));
            }
            Json::Object(Fields::new(tight(fields))?)
        }
        Some(token) => scalar(token)?,
    }))
}

/// Drops a vector's spare capacity. It copies, because that frees a whole block for the next list
/// to reuse, which shrinking in place would not.
fn tight<T>(mut items: Vec<T>) -> Vec<T> {
    let mut tight = Vec::with_capacity(items.len());
    tight.append(&mut items);
    tight
}

fn scalar(token: &str) -> Result<Json> {
    Ok(match token {
        "null" => Json::Null,
        "true" => Json::Bool(true),
        "false" => Json::Bool(false),
        "-0" => Json::Number("0".to_owned()),
        text if text.starts_with('"') => {
            Json::String(string(text).context("a string cannot be decoded")?.into_owned())
        }
        integer if !integer.contains(['.', 'e', 'E']) => Json::Number(integer.to_owned()),
        fraction => match fraction.parse::<f64>() {
            Ok(number) if number.is_finite() => {
                Json::Number(ryu_js::Buffer::new().format(number).to_owned())
            }
            _ => bail!("the number {} is out of range", excerpt(fraction)),
        },
    })
}

type Field = (String, Json);

/// The fields of an object, sorted by key. A `BTreeMap` would take over 600 bytes for a single
/// field, and a schema is mostly small objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fields(Vec<Field>);

impl Fields {
    fn new(mut fields: Vec<Field>) -> Result<Self> {
        fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some(twins) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!("the key `{}` stands twice in one object", excerpt(&twins[0].0));
        }
        Ok(Self(fields))
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.find(key).ok().map(|at| &self.0[at].1)
    }

    pub fn insert(&mut self, key: String, value: Json) {
        match self.find(&key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.find(key).ok().map(|at| self.0.remove(at).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Json) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Json> {
        self.0.iter().map(|(_, value)| value)
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a String, &'a Json);
    type IntoIter = iter::Map<slice::Iter<'a, Field>, fn(&'a Field) -> Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(json: &str) -> String {
        Json::parse(json).unwrap().to_string()
    }

    #[test]
    fn numbers_are_spelled_as_rfc_8785_spells_them() {
        assert_eq!(
            canonical(
                "[333333333.33333329, 1E30, 4.50, 2e-3, 0.000000000000000000000000001, -0.0, 1.0]"
            ),
            "[333333333.3333333,1e+30,4.5,0.002,1e-27,0,1]"
        );
    }

    #[test]
    fn integers_stay_exact() {
        let json = "[9007199254740993,123456789012345678901234567890]";
        assert_eq!(canonical(json), json);
        assert_eq!(serde_json::to_string(&Json::parse(json).unwrap()).unwrap(), json);
    }

    #[test]
    fn keys_sort_by_utf16_units_and_escapes_are_minimal() {
        assert_eq!(
            canonical(r#"{"\ufb33": 1, "\ud83d\ude00": 2, "\u0041": "\u000f\/\u000a"}"#),
            "{\"A\":\"\\u000f/\\n\",\"😀\":2,\"\u{fb33}\":1}"
        );
    }

    #[test]
    fn duplicate_keys_and_endless_numbers_are_errors() {
        assert!(Json::parse(r#"{"a": {"b": 1, "b": 1}}"#).is_err());
        assert!(Json::parse("1e999").is_err());
    }
}
