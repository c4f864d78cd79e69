//! Whether a stand-in can work for a key, as far as that can be known before the server runs.

use crate::base::net::Host;
use crate::policy::config::{CredentialUse, Entry, OnUnlisted, Position, references};

/// The usual ports of databases, queues, mail and SSH, which speak no HTTP.
const OTHER_PROTOCOLS: [u16; 23] = [
    21, 22, 25, 143, 389, 465, 587, 636, 993, 1433, 1521, 1883, 3306, 4222, 5432, 5672, 6379, 6380,
    7687, 9042, 9092, 26257, 27017,
];
/// With fewer, a stand-in could turn up in other text by chance.
pub const LEAST_RANDOM: usize = 8;

/// Why the server needs the real key, in words that follow "since". `None` if a stand-in may work.
pub fn stand_in_obstacle(
    entry: &Entry,
    used: &CredentialUse,
    value: Option<&str>,
) -> Option<&'static str> {
    let mut ports = entry.network.listed().iter().flat_map(|rule| rule.ports()).peekable();
    let has_no_web_host = entry.on_unlisted != OnUnlisted::Ask
        && ports.peek().is_some()
        && ports.all(|port| OTHER_PROTOCOLS.contains(&port));
    let by_place = match &used.position {
        Position::Env(variable) => by_name(variable),
        _ => by_references(entry, used),
    };
    let by_hosts = has_no_web_host.then_some("none of its hosts speaks HTTP");
    let by_scheme = uses_plain_http(entry).then_some("no key is swapped into plain http");
    let by_parts = value.filter(|_| used.position == Position::Inline).and_then(parts_obstacle);
    by_place.or(by_hosts).or(by_scheme).or_else(|| value.and_then(value_obstacle)).or(by_parts)
}

/// As in Telegram's `123456:…`, which goes in a URL's path, or in `account/id:secret`.
pub fn parts_obstacle(value: &str) -> Option<&'static str> {
    let is_a_pair = value.split_once(':').is_some_and(|(_, second)| second.len() >= 16);
    is_a_pair.then_some("it has two parts, which the server may use apart")
}

/// Whether the entry points the server at a listed host on another machine with an `http://` URL.
fn uses_plain_http(entry: &Entry) -> bool {
    let words = entry.args.iter().chain(entry.env.values());
    let urls = words.filter_map(|word| word[word.find("http://")?..].parse().ok());
    let mut hosts = urls.filter_map(|url| Host::of_url(&url).ok());
    hosts.any(|host| !host.is_this_machine() && entry.hosts().contains(&host))
}

/// Why no stand-in can be made for this value.
pub fn value_obstacle(value: &str) -> Option<&'static str> {
    let is_path = value.starts_with("~/")
        || value.starts_with("./")
        || (value.starts_with('/') && value.contains('.'));
    if !value.bytes().all(|byte| byte.is_ascii_graphic())
        || value.contains("://")
        || value.starts_with(['{', '['])
    {
        Some("its value is not one token, but a URL, JSON, or text with white space")
    } else if is_path {
        Some("its value is the path of a file")
    } else if value.bytes().filter(u8::is_ascii_alphanumeric).count() < LEAST_RANDOM {
        Some("its value has fewer than 8 letters and digits")
    } else {
        None
    }
}

fn by_name(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    if has(&["pass", "passwd", "pwd", "passphrase"]) || name.contains("password") {
        Some("a password is seldom sent in an HTTP header")
    } else if has(&["signing", "hmac", "encryption", "mnemonic", "seed"])
        || words.ends_with(&["private", "key"])
    {
        Some("the server signs or encrypts with it")
    } else if has(&["refresh"]) || words.last().is_some_and(|last| last.ends_with("secret")) {
        Some("such a secret signs requests, or is sent in their bodies")
    } else if words.last().is_some_and(|last| ["file", "path", "credentials"].contains(last)) {
        Some("it names or holds a file")
    } else if words.last().is_some_and(|last| ["url", "uri", "dsn", "json"].contains(last)) {
        Some("it holds more than a token")
    } else {
        None
    }
}

/// Judges a key by the text before each reference to it: a URL, or the name of an option.
fn by_references(entry: &Entry, used: &CredentialUse) -> Option<&'static str> {
    let earlier = [""].into_iter().chain(entry.args.iter().map(String::as_str));
    let variables = entry.env.iter().map(|(name, value)| (name.as_str(), value));
    earlier.zip(&entry.args).chain(variables).find_map(|(earlier, word)| {
        let (place, _) = references::find(word).find(|(_, name)| *name == used.name.as_str())?;
        let before = &word[..place.start];
        match references::open_url(before) {
            Some(_) if !before.contains("http://") && !before.contains("https://") => {
                Some("it is in a URL of another protocol than HTTP")
            }
            Some(url) if url.contains('/') && !url.contains('?') => Some("it is in a URL's path"),
            Some(_) => None,
            None => by_name(if before.is_empty() { earlier } else { before.trim_end_matches('=') }),
        }
    })
}
