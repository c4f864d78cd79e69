//! The server's cookies, by which a load balancer keeps a session on one replica.
//!
//! A jar belongs to one `Endpoint`, whose requests never leave the server's origin, so `Domain` and
//! `Path` are ignored. It is held in memory only.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use ureq::http::header::{COOKIE, SET_COOKIE};
use ureq::http::{HeaderMap, HeaderValue};

use crate::base::input_limits::KIB;
use crate::os::Locked;

/// The size of all cookies together. Beyond it, the oldest are dropped.
const JAR_BYTES: usize = 8 * KIB;

#[derive(Default)]
pub struct Cookies(Mutex<Vec<Cookie>>);

struct Cookie {
    name: String,
    value: String,
    expires: Option<SystemTime>,
}

impl Cookies {
    pub fn store(&self, response: &HeaderMap) {
        let lines = response.get_all(SET_COOKIE).into_iter().filter_map(|it| it.to_str().ok());
        for cookie in lines.filter_map(Cookie::parse).filter(|it| it.size() <= JAR_BYTES) {
            let mut jar = self.0.locked();
            jar.retain(|old| old.name != cookie.name);
            jar.push(cookie);
            while jar.iter().map(Cookie::size).sum::<usize>() > JAR_BYTES {
                jar.remove(0);
            }
        }
    }

    /// Adds the cookies to a request. One of the same name that the user configured wins.
    pub fn attach(&self, request: &mut HeaderMap) {
        let mut jar = self.0.locked();
        jar.retain(|cookie| cookie.expires.is_none_or(|time| time > SystemTime::now()));
        if jar.is_empty() {
            return;
        }
        let Ok(own) = request.get(COOKIE).map_or(Ok(""), HeaderValue::to_str) else { return };
        let own: Vec<_> = own.split(';').map(str::trim).filter(|pair| !pair.is_empty()).collect();
        let is_own = |name: &str| own.iter().any(|pair| pair.split('=').next() == Some(name));
        let stored = jar.iter().filter(|cookie| !is_own(&cookie.name));
        let pairs: Vec<_> = (own.iter().map(|pair| (*pair).to_owned()))
            .chain(stored.map(|cookie| format!("{}={}", cookie.name, cookie.value)))
            .collect();
        if let Ok(mut value) = HeaderValue::try_from(pairs.join("; ")) {
            value.set_sensitive(true);
            request.insert(COOKIE, value);
        }
    }
}

impl Cookie {
    fn parse(line: &str) -> Option<Self> {
        let mut parts =
            line.split(';').map(|part| part.split_once('=').map(|(k, v)| (k.trim(), v.trim())));
        let (name, value) = parts.next()?.filter(|(name, _)| !name.is_empty())?;
        let attribute = |wanted| {
            parts.clone().flatten().find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|it| it.1)
        };
        let expires = match attribute("max-age").and_then(|age| age.parse::<i64>().ok()) {
            Some(age) => SystemTime::now().checked_add(Duration::from_secs(age.max(0) as u64)),
            // Cookies may have dashes in the date, which HTTP's own form lacks.
            None => attribute("expires")
                .and_then(|date| httpdate::parse_http_date(&date.replace('-', " ")).ok()),
        };
        Some(Self { name: name.to_owned(), value: value.to_owned(), expires })
    }

    fn size(&self) -> usize {
        self.name.len() + self.value.len() + "=; ".len()
    }
}
