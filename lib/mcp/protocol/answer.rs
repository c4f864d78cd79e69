//! A result for a client, before it is formatted for the client's protocol revision.

use std::borrow::Cow;

use super::{IDENTITY, Revision, meta};
use crate::base::json::{ObjectWriter, push_quoted};

/// A result's fields. They may borrow from the server's message, so a large result is not copied.
pub struct Answer<'a> {
    pub fields: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub meta: ObjectWriter,
    result_type: &'static str,
}

impl<'a> Answer<'a> {
    pub fn new() -> Self {
        Self { fields: Vec::new(), meta: ObjectWriter::new(), result_type: "\"complete\"" }
    }

    pub fn with(mut self, key: &'a str, json: impl Into<Cow<'a, str>>) -> Self {
        self.fields.push((key.into(), json.into()));
        self
    }

    /// A text-only error result, which every client accepts whatever the tool's output schema.
    pub fn tool_error(text: &str) -> Self {
        Self::new().with("content", format!("[{}]", Self::text_block(text))).with("isError", "true")
    }

    /// Asks a modern client to repeat its request with answers.
    pub fn input_required() -> Self {
        Self { result_type: "\"input_required\"", ..Self::new() }
    }

    pub fn text_block(text: &str) -> String {
        ObjectWriter::new().string("type", "text").string("text", text).finish()
    }

    /// The pieces of the result's JSON text.
    pub(super) fn into_parts(mut self, revision: Revision, cacheable: bool) -> Vec<Cow<'a, str>> {
        if revision.is_modern() {
            self.meta.json(meta::SERVER_INFO, IDENTITY);
            let result_type = self.result_type;
            self = self.with("resultType", result_type);
            // Forbid caching, so that a client sees at once when a server is withheld.
            if cacheable && result_type == "\"complete\"" {
                self = self.with("ttlMs", "0").with("cacheScope", "\"private\"");
            }
        }
        if !self.meta.is_empty() {
            let meta = self.meta.finish();
            self = self.with("_meta", meta);
        }
        let mut parts = Vec::with_capacity(2 * self.fields.len() + 2);
        parts.push("{".into());
        for (index, (key, value)) in self.fields.into_iter().enumerate() {
            let mut label = String::with_capacity(key.len() + 4);
            label.push_str(if index == 0 { "" } else { "," });
            push_quoted(&mut label, &key);
            parts.extend([(label + ":").into(), value]);
        }
        parts.push("}".into());
        parts
    }
}
