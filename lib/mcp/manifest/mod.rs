//! A manifest: everything that a server declares in advance, in one canonical form.

mod diff;
mod pin;
mod schema;
mod served;
mod words;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

pub use diff::Diff;
pub use pin::PinnedManifest;
pub use served::{is_app_page, is_private_meta, served, why_unusable};

use crate::base::input_limits::{MANIFEST_BYTES, MANIFEST_ITEMS, describe_bytes};
use crate::base::json::{Fields, Json};
use crate::base::{digest, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Tool,
    Prompt,
    Template,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Tool, Self::Prompt, Self::Template];

    /// The key of this kind's list, in a manifest and in a list's result.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tool => "tools",
            Self::Prompt => "prompts",
            Self::Template => "resourceTemplates",
        }
    }

    pub fn list_method(self) -> &'static str {
        match self {
            Self::Tool => "tools/list",
            Self::Prompt => "prompts/list",
            Self::Template => "resources/templates/list",
        }
    }

    /// The field that identifies an item of this kind. For templates it is not the name, which may
    /// repeat.
    pub fn identity(self) -> &'static str {
        if self == Self::Template { "uriTemplate" } else { "name" }
    }

    /// An item's label, such as `tool:NAME`.
    pub fn label(self, name: &str) -> String {
        let kind = match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Template => "template",
        };
        format!("{kind}:{name}")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub instructions: Option<String>,
    items: BTreeMap<(Kind, String), Json>,
}

/// What `mcp-hash` prints.
#[derive(Serialize)]
pub struct Hashes {
    hash: String,
    items: BTreeMap<String, String>,
}

impl Manifest {
    /// Reads a manifest, the result of a list, or a whole JSON-RPC reply that holds either.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "it is empty");
        let mut whole = Json::parse(text)?;
        if let Some(error) = whole.get("error") {
            bail!("it is an error reply: {}", text::excerpt(&error.to_string()));
        }
        if let Json::Object(reply) = &mut whole
            && let Some(result) = reply.remove("result")
        {
            whole = result;
        }
        let mut fields = match whole {
            Json::Object(fields) => fields,
            _ => Fields::default(),
        };
        let has_list = Kind::ALL.iter().any(|kind| fields.get(kind.key()).is_some());
        fields.retain(|_, value| *value != Json::Null);
        ensure!(
            has_list || fields.get("instructions").is_some(),
            "it has no `tools`, `prompts`, `resourceTemplates` or `instructions`"
        );
        ensure!(
            fields.get("nextCursor").is_none_or(|cursor| cursor.as_str() == Some("")),
            "it is one page of a longer list; `mcp-hash read NAME` reads every page"
        );

        let mut manifest = Self::default();
        if let Some(instructions) = fields.get("instructions") {
            manifest
                .set_instructions(instructions.as_str().context("`instructions` is not a string")?);
        }
        for kind in Kind::ALL {
            match fields.remove(kind.key()) {
                Some(Json::List(items)) => {
                    items.into_iter().try_for_each(|item| manifest.add(kind, item))?
                }
                Some(_) => bail!("`{}` is not a list", kind.key()),
                None => {}
            }
        }
        Ok(manifest)
    }

    pub fn set_instructions(&mut self, text: &str) {
        self.instructions = (!text.is_empty()).then(|| text.to_owned());
    }

    /// Adds an item. One with no name cannot be requested, so it is neither pinned nor served.
    pub fn add(&mut self, kind: Kind, mut item: Json) -> Result<()> {
        let Some(name) = item.get(kind.identity()).and_then(Json::as_str).map(str::to_owned) else {
            return Ok(());
        };
        if kind == Kind::Tool {
            schema::sort_sets_of_tool(&mut item);
        }
        match self.items.entry((kind, name)) {
            Entry::Vacant(place) => drop(place.insert(item)),
            Entry::Occupied(twin) if *twin.get() == item => {}
            Entry::Occupied(twin) => {
                bail!("{} is listed twice, in two ways", text::excerpt(&kind.label(&twin.key().1)))
            }
        }
        ensure!(
            self.items.len() <= MANIFEST_ITEMS,
            "more than the limit of {MANIFEST_ITEMS} items"
        );
        Ok(())
    }

    pub fn check_size(bytes: usize) -> Result<()> {
        ensure!(
            bytes <= MANIFEST_BYTES,
            "the manifest is larger than the limit of {}",
            describe_bytes(MANIFEST_BYTES)
        );
        Ok(())
    }

    /// The items of one kind, sorted by name.
    pub fn items(&self, kind: Kind) -> impl Iterator<Item = (&str, &Json)> {
        let from_kind = self.items.range((kind, String::new())..);
        from_kind
            .take_while(move |(key, _)| key.0 == kind)
            .map(|(key, item)| (key.1.as_str(), item))
    }

    pub fn item(&self, kind: Kind, name: &str) -> Option<&Json> {
        self.items.get(&(kind, name.to_owned()))
    }

    /// The part that is identical in both manifests.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut shared = self.clone();
        shared.items.retain(|key, item| other.items.get(key) == Some(item));
        shared.instructions.take_if(|text| other.instructions.as_ref() != Some(text));
        shared
    }

    pub fn hash(&self) -> String {
        digest::sha256(self.to_string())
    }

    pub fn hashes(&self) -> Hashes {
        let instructions = self.instructions.clone().map(Json::String);
        let items = self.items.iter().map(|((kind, name), item)| (kind.label(name), item));
        let items = items.chain(instructions.iter().map(|text| ("instructions".to_owned(), text)));
        Hashes {
            hash: self.hash(),
            items: items.map(|(label, item)| (label, digest::sha256(item.to_string()))).collect(),
        }
    }
}

/// The canonical text, which is what the hash covers.
impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{")?;
        if let Some(instructions) = &self.instructions {
            write!(f, "\"instructions\":{},", crate::base::json::quote(instructions))?;
        }
        for (kind, end) in [(Kind::Prompt, "],"), (Kind::Template, "],"), (Kind::Tool, "]}")] {
            write!(f, "\"{}\":[", kind.key())?;
            for (index, (_, item)) in self.items(kind).enumerate() {
                write!(f, "{}{item}", if index == 0 { "" } else { "," })?;
            }
            f.write_str(end)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::testing::{any_json, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_canonical_form_is_stable_and_ignores_layout_and_order(one in any_json(), other in any_json()) {
            let [a, b] = [("a", one), ("b", other)].map(|(name, schema)| json!({"name": name, "inputSchema": schema}));
            let manifest = Manifest::parse(&json!({"tools": [a, b]}).to_string()).unwrap();
            let spaced = crate::base::json::escape_invisible(&format!("{:#}", json!({"tools": [b, a]})));
            prop_assert_eq!(Manifest::parse(&spaced).unwrap().hash(), manifest.hash());

            let canonical = manifest.to_string();
            prop_assert_eq!(Json::parse(&canonical).unwrap().to_string(), &*canonical);
            prop_assert_eq!(Manifest::parse(&canonical).unwrap(), manifest);
        }

        #[test]
        fn the_hash_differs_exactly_when_the_diff_shows_something(one in any_json(), other in any_json()) {
            let [old, new] = [one, other].map(|extra| Manifest::parse(&json!({"tools": [{"name": "t", "x": extra}]}).to_string()).unwrap());
            prop_assert_eq!(old.hash() == new.hash(), Diff::of_manifests(&old, &new).is_empty());
        }
    }
}
