//! Requests to the URLs that a server names for its login. None carries the server's own
//! credentials or headers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

use crate::base::input_limits::MIB;
use crate::base::net::{Reach, shown};
use crate::base::text::excerpt;
use crate::enforce::remote::connection::Connection;
use crate::enforce::remote::reply::Reply;
use crate::enforce::remote::timeout::Timeout;

const PATIENCE: Duration = Duration::from_secs(30);
const DOCUMENT_BYTES: usize = MIB;
const REDIRECTS: usize = 3;

pub struct Web {
    reach: Reach,
    connection: Connection,
}

/// An answer to a POST.
pub struct Answer {
    pub status: StatusCode,
    body: Vec<u8>,
}

/// An OAuth error response (RFC 6749, section 5.2).
#[derive(Deserialize)]
pub struct ErrorResponse {
    pub error: String,
    pub error_description: Option<String>,
}

impl Web {
    pub fn new(reach: &Reach) -> Self {
        Self { reach: reach.clone(), connection: Connection::new(reach) }
    }

    /// Parses a URL from the server, and applies the checks that need no DNS look-up.
    pub fn accept(&self, what: &str, written: &str) -> Result<Url> {
        let url = Url::parse(written)
            .map_err(|_| anyhow!("its {what} `{}` is not a URL", excerpt(written)))?;
        self.reach.check(&url).with_context(|| format!("its {what} {} is refused", shown(&url)))?;
        Ok(url)
    }

    /// Fetches a JSON document, or `None` if the URL has none. No secret is sent, so a redirect may
    /// lead to any URL that the server could have named directly.
    pub fn document<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let mut url = url.clone();
        for _ in 0..=REDIRECTS {
            let mut reply = self.send(&Method::GET, &url, HeaderMap::new(), "")?;
            if let Some(to) = reply.header(LOCATION).filter(|_| reply.status.is_redirection()) {
                url = self.accept("redirect", url.join(to)?.as_str())?;
            } else if reply.status.is_server_error() || reply.status == 429 {
                bail!("{}: {}", shown(&url), reply.describe());
            } else if !reply.status.is_success() || reply.is_web_page() {
                return Ok(None);
            } else {
                let body = reply.bytes(DOCUMENT_BYTES).with_context(|| shown(&url))?;
                return Ok(serde_json::from_slice(&body).ok());
            }
        }
        Ok(None)
    }

    /// Sends a POST. Redirects are not followed, since the body holds secrets.
    pub fn post(
        &self,
        url: &Url,
        content_type: &'static str,
        authorization: Option<String>,
        body: &str,
    ) -> Result<Answer> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, authorization.try_into()?);
        }
        let mut reply = self.send(&Method::POST, url, headers, body)?;
        let body = reply.bytes(DOCUMENT_BYTES).with_context(|| shown(url))?;
        Ok(Answer { status: reply.status, body })
    }

    fn send(&self, method: &Method, url: &Url, mut with: HeaderMap, body: &str) -> Result<Reply> {
        with.insert(ACCEPT, HeaderValue::from_static("application/json"));
        self.connection.set_timeout(Timeout::of(PATIENCE));
        self.connection.send(method, url, with, body).with_context(|| shown(url))
    }
}

impl Answer {
    /// The OAuth error in the body, if any. Some servers send one with status 200.
    pub fn complaint(&self) -> Option<ErrorResponse> {
        serde_json::from_slice(&self.body).ok()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        match self.complaint() {
            Some(complaint) => bail!("it answered {}: {complaint}", self.status),
            None if !self.status.is_success() => bail!("it answered {}", self.status),
            // The parser's own message could quote a token.
            None => serde_json::from_slice(&self.body).ok().context("its answer is malformed"),
        }
    }
}

impl std::fmt::Display for ErrorResponse {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&excerpt(&self.error))?;
        self.error_description.as_ref().map_or(Ok(()), |more| write!(f, " ({})", excerpt(more)))
    }
}
