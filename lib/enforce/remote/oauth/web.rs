//! Requests to the URLs that a server names for its login. None carries the server's own
//! credentials or headers.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ureq::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Method};
use url::Url;

use super::document::Document;
use super::refusal::Refusal;
use crate::base::input_limits::MIB;
use crate::base::net::{HostRule, Reach, shown};
use crate::base::text::excerpt;
use crate::enforce::remote::connection::Connection;
use crate::enforce::remote::reply::Reply;
use crate::enforce::remote::timeout::Timeout;
use crate::policy::managed::{Need, Policies};

const TIMEOUT: Duration = Duration::from_secs(30);
const DOCUMENT_BYTES: usize = MIB;
const REDIRECTS: usize = 3;

pub struct Web {
    reach: Reach,
    connection: Connection,
}

/// An answer to a POST.
pub type Answer = Result<Document, Refusal>;

fn require_allowed(url: &Url) -> Result<()> {
    Policies::read()?.require(HostRule::of_url(url).map(Need::Host).as_slice())
}

impl Web {
    pub fn new(reach: &Reach) -> Self {
        Self { reach: reach.clone(), connection: Connection::new(reach) }
    }

    /// Parses a URL from the server, and applies the checks that need no DNS look-up.
    pub fn accept(&self, what: &str, written: &str) -> Result<Url> {
        let url = Url::parse(written)
            .map_err(|_| anyhow!("its {what} `{}` is not a URL", excerpt(written)))?;
        let checked = self.reach.check(&url).and_then(|_| require_allowed(&url));
        checked.with_context(|| format!("its {what} {} is refused", shown(&url)))?;
        Ok(url)
    }

    /// Looks in `places` for a document of the right kind: the first that `is_best`, or else the
    /// first. A server error at one place counts only if no place has one.
    pub fn find(
        &self,
        places: impl IntoIterator<Item = Url>,
        is_of_kind: impl Fn(&Document) -> bool,
        is_best: impl Fn(&Document) -> bool,
    ) -> Result<Option<Document>> {
        let (mut tried, mut first, mut outage) = (HashSet::new(), None, None);
        for place in places.into_iter().filter(|place| tried.insert(place.clone())) {
            let (url, mut reply) = self.get(place)?;
            if reply.status.is_server_error() || reply.status == 429 {
                outage.get_or_insert_with(|| anyhow!("{}: {}", shown(&url), reply.describe()));
            } else if reply.status.is_success() {
                let body = match reply.bytes(DOCUMENT_BYTES) {
                    Err(_) if reply.is_web_page() => continue,
                    body => body.with_context(|| shown(&url))?,
                };
                match Document::of_json(&body).filter(&is_of_kind) {
                    Some(found) if is_best(&found) => return Ok(Some(found)),
                    found => first = first.or(found),
                }
            }
        }
        first.map(Ok).or(outage.map(Err)).transpose()
    }

    /// Sends a GET, and gives the last URL with its reply. No secret is sent, so a redirect may
    /// lead to any URL that the server could have named directly.
    fn get(&self, mut url: Url) -> Result<(Url, Reply)> {
        let mut redirects = 0..REDIRECTS;
        loop {
            let reply = self.send(&Method::GET, &url, HeaderMap::new(), "")?;
            let to = reply.header(LOCATION).filter(|_| reply.status.is_redirection());
            match to.filter(|_| redirects.next().is_some()) {
                Some(to) => url = self.accept("redirect", url.join(to)?.as_str())?,
                None => return Ok((url, reply)),
            }
        }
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
        // Some providers answer with a form, whatever was asked for.
        let fields = Document::of_json(&body).unwrap_or_else(|| Document::of_form(&body));
        Ok(Refusal::of(Some(reply.status), &fields).map_or(Ok(fields), Err))
    }

    fn send(&self, method: &Method, url: &Url, mut with: HeaderMap, body: &str) -> Result<Reply> {
        // A stored login may name a host that a policy has forbidden since.
        require_allowed(url)?;
        with.insert(ACCEPT, HeaderValue::from_static("application/json"));
        self.connection.set_timeout(Timeout::of(TIMEOUT));
        self.connection.send(method, url, with, body).with_context(|| shown(url))
    }
}
