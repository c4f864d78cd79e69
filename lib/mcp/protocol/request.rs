//! A client's request, with the client's revision and capabilities.

use std::sync::Arc;

use super::{Level, Revision, code, error_object, meta};
use crate::base::json::{Object, ObjectWriter, quote};
use crate::base::text::clip;

pub struct Request {
    /// Our id for the request until it is answered. The client's own id is never passed on.
    pub ticket: u64,
    pub method: String,
    /// A JSON object with no duplicate key.
    pub params: Arc<str>,
    pub client: ClientTerms,
    pub wants_progress: bool,
}

/// A client's revision and capabilities. A legacy client states them in `initialize`, a modern one
/// in each request.
#[derive(Clone, Copy)]
pub struct ClientTerms {
    pub revision: Revision,
    pub can_elicit: bool,
    pub log_level: Option<Level>,
}

impl Request {
    pub fn fields(&self) -> Object<'_> {
        Object::parse(&self.params).unwrap_or_default()
    }

    pub fn is_greeting(&self) -> bool {
        matches!(self.method.as_str(), "initialize" | "server/discover")
    }
}

impl ClientTerms {
    /// The defaults for a client that sends requests with no handshake, as a shell pipeline may.
    pub(super) const UNSTATED: Self =
        Self { revision: Revision::NEWEST_LEGACY, can_elicit: false, log_level: None };

    pub(super) fn of_initialize(params: &Object) -> Self {
        let asked = params.string("protocolVersion").and_then(|name| Revision::named(&name));
        Self {
            revision: asked
                .filter(|revision| !revision.is_modern())
                .unwrap_or(Revision::NEWEST_LEGACY),
            can_elicit: can_fill_forms(&params.object("capabilities").unwrap_or_default()),
            log_level: None,
        }
    }

    /// Reads the terms from a modern request, or `None` from a legacy one. The error is the object
    /// to answer with.
    pub(super) fn of_envelope(envelope: &Object) -> Result<Option<Self>, String> {
        let Some(asked) = envelope.string(meta::VERSION) else { return Ok(None) };
        let Some(revision) = Revision::named(&asked).filter(|revision| revision.is_modern()) else {
            let data = ObjectWriter::new()
                .json("supported", &supported_versions())
                .string("requested", &clip(&asked, 40))
                .finish();
            return Err(ObjectWriter::new()
                .json("code", &code::UNSUPPORTED_VERSION.to_string())
                .string("message", "Unsupported protocol version")
                .json("data", &data)
                .finish());
        };
        let capabilities = envelope.object(meta::CLIENT_CAPABILITIES).ok_or_else(|| {
            error_object(
                code::INVALID_PARAMS,
                &format!("_meta lacks {}", meta::CLIENT_CAPABILITIES),
            )
        })?;
        Ok(Some(Self {
            revision,
            can_elicit: can_fill_forms(&capabilities),
            log_level: envelope.get(meta::LOG_LEVEL).and_then(Level::of),
        }))
    }
}

/// The revisions that a request's envelope may name. The others are reached by `initialize`.
pub(super) fn supported_versions() -> String {
    format!("[{}]", quote(Revision::MODERN.name()))
}

/// Whether the client supports form elicitation, which is the default when it names no mode.
fn can_fill_forms(capabilities: &Object) -> bool {
    capabilities
        .object("elicitation")
        .is_some_and(|modes| modes.get("form").is_some() || modes.get("url").is_none())
}
