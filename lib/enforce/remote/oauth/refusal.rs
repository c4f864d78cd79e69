//! A provider's refusal: an OAuth error (RFC 6749, section 5.2), or a bare HTTP status.

use std::fmt;

use ureq::http::StatusCode;

use super::document::Document;
use crate::base::text::excerpt;

#[derive(Debug)]
pub struct Refusal {
    /// `None` for a refusal that came through the browser.
    pub status: Option<StatusCode>,
    /// The OAuth error code, or empty.
    pub code: String,
    description: Option<String>,
}

impl Refusal {
    /// The refusal in an answer, if it is one. Some providers send theirs with status 200.
    pub fn of(status: Option<StatusCode>, fields: &Document) -> Option<Self> {
        let nested = fields.inner("error").unwrap_or_default();
        let code = fields.text("error").or_else(|| nested.text("code"));
        let description = (fields.text("error_description"))
            .or_else(|| fields.text("message"))
            .or_else(|| nested.text("message"));
        (code.is_some() || status.is_some_and(|status| !status.is_success())).then(|| Self {
            status,
            code: code.unwrap_or_default(),
            description,
        })
    }

    pub fn mentions(&self, word: &str) -> bool {
        let mut texts = self.description.iter().chain([&self.code]);
        texts.any(|text| text.to_ascii_lowercase().contains(word))
    }

    pub fn is_temporary(&self) -> bool {
        self.status.is_some_and(|status| status.is_server_error() || status == 429)
            || matches!(&*self.code, "temporarily_unavailable" | "server_error")
    }

    /// Whether the way that the client authenticated may be the cause.
    pub fn may_concern_client(&self) -> bool {
        self.code != "invalid_grant"
            && !self.is_temporary()
            && (self.status == Some(StatusCode::UNAUTHORIZED) || self.mentions("client"))
    }

    /// Whether the `resource` parameter may be the cause.
    pub fn may_concern_resource(&self) -> bool {
        matches!(&*self.code, "invalid_target" | "invalid_request")
            || (self.code.is_empty() && self.status == Some(StatusCode::BAD_REQUEST))
            || (self.code != "access_denied" && self.mentions("resource"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "it answered {status}")?,
            None => f.write_str("the login was refused")?,
        }
        if !self.code.is_empty() {
            write!(f, ": {}", excerpt(&self.code))?;
        }
        self.description.as_ref().map_or(Ok(()), |more| write!(f, " ({})", excerpt(more)))
    }
}

impl std::error::Error for Refusal {}
