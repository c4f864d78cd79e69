//! Requests to the server itself. Each gets the entry's headers, credentials and cookies, and
//! none leaves the server's origin.

use anyhow::{Context, Result, ensure};
use ureq::http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Method};
use url::Url;

use super::connection::Connection;
use super::cookies::Cookies;
use super::failure::Failure;
use super::header::own_header;
use super::keys::Keys;
use super::oauth::Challenge;
use super::reply::Reply;
use crate::base::net::{Host, Reach, shown};
use crate::enforce::managed;
use crate::policy::config::Entry;
use crate::policy::managed::{Need, Origin, Policies};

const REDIRECTS: usize = 5;

pub struct Endpoint {
    pub url: Url,
    pub keys: Keys,
    headers: HeaderMap,
    cookies: Cookies,
    policies: Policies,
}

impl Endpoint {
    pub fn new(entry: &Entry, keys: Keys) -> Result<Self> {
        let policies = Policies::read()?;
        policies.require(&managed::of_entry(entry))?;
        let url = url_of(entry)?.clone();
        let mut headers = HeaderMap::new();
        for (name, value) in &entry.headers {
            let name = own_header(name)?;
            ensure!(!keys.fills(&name), "{name} is both in `headers` and a credential's position");
            let value = HeaderValue::try_from(value).with_context(|| format!("header {name}"))?;
            headers.append(name, value);
        }
        Ok(Self { url, keys, headers, cookies: Cookies::default(), policies })
    }

    /// Sends a request. It follows same-origin redirects, and retries once with a refreshed token
    /// if the token is refused.
    pub fn exchange(
        &self,
        connection: &Connection,
        method: &Method,
        url: &Url,
        mut headers: HeaderMap,
        body: &str,
    ) -> Result<Reply, Failure> {
        let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
        if method == Method::GET {
            set(ACCEPT, "text/event-stream");
        } else {
            set(ACCEPT, "application/json, text/event-stream");
        }
        if method == Method::POST {
            set(CONTENT_TYPE, "application/json");
        }
        headers.extend(self.headers.clone());

        let (mut url, mut redirects, mut refreshed) = (url.clone(), 0, false);
        loop {
            let (mut keyed_url, mut keyed_headers) = (url.clone(), headers.clone());
            let tokens = (self.keys.attach(method, &mut keyed_url, &mut keyed_headers))
                .map_err(Failure::Stopped)?;
            self.cookies.attach(&mut keyed_headers);
            let mut reply = connection.send(method, &keyed_url, keyed_headers, body)?;
            self.cookies.store(&reply.headers);
            if reply.status.is_redirection() {
                url = (self.redirected(&url, &reply, redirects))
                    .context("its redirect was not followed")
                    .map_err(Failure::Stopped)?;
                redirects += 1;
            } else if !refreshed && !tokens.is_empty() && Challenge::refuses_token(&reply) {
                self.keys.refresh(&tokens).map_err(Failure::Stopped)?;
                refreshed = true;
            } else {
                return Ok(reply);
            }
            reply.leftover();
        }
    }

    /// Sends a POST, and turns an authentication failure into an error that says what to do.
    pub fn post(
        &self,
        connection: &Connection,
        url: &Url,
        headers: HeaderMap,
        body: &str,
    ) -> Result<Reply, Failure> {
        let reply = self.exchange(connection, &Method::POST, url, headers, body)?;
        self.keys.explain_refusal(&reply).map_or(Ok(reply), |cause| Err(Failure::Refused(cause)))
    }

    fn redirected(&self, from: &Url, reply: &Reply, earlier: usize) -> Result<Url> {
        let to = reply.header(LOCATION).and_then(|location| from.join(location).ok());
        let to = to.with_context(|| format!("{}, with no usable Location", reply.describe()))?;
        let keeps_request = matches!(reply.status.as_u16(), 307 | 308);
        ensure!(
            keeps_request && self.is_own(&to),
            "{} with the Location {}, and only a 307 or 308 to the same origin is followed; \
             if you trust that address, make it the server's `url`",
            reply.describe(),
            shown(&to)
        );
        ensure!(earlier < REDIRECTS, "it redirected more than {REDIRECTS} times");
        self.require_allowed(&to).map(|()| to)
    }

    /// Holds a URL of the server's own origin to the managed policy. One origin may serve several
    /// servers, of which `sources` allows only some.
    pub fn require_allowed(&self, url: &Url) -> Result<()> {
        self.policies.require(&[Need::Source(Origin::url(url))])
    }

    /// Whether a URL has the server's own origin, and so may receive its credentials.
    pub fn is_own(&self, url: &Url) -> bool {
        // A `blob:` URL has the origin of the URL inside it.
        url.scheme() == self.url.scheme()
            && url.origin() == self.url.origin()
            && url.authority() == self.url.authority()
    }
}

fn url_of(entry: &Entry) -> Result<&Url> {
    entry.url.as_ref().context("it is not a remote server; `mcp-run` runs it")
}

pub fn reach_of(entry: &Entry) -> Result<Reach> {
    let host = Host::of_url(url_of(entry)?)?;
    Ok(Reach { private_network: entry.private_network.covers(&host), host })
}
