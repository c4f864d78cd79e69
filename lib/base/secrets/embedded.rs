//! Finding the keys inside a URL, so that the rest of it can stay in the config.

use std::ops::Range;

use percent_encoding::percent_decode_str;

/// The place and the decoded value of a URL's password, and of each path segment or parameter that
/// `is_key` accepts. It is given the parameter's name, or `""`, and the decoded value.
pub fn keys_in_url(text: &str, is_key: impl Fn(&str, &str) -> bool) -> Vec<(Range<usize>, String)> {
    let Some((_, url)) = text.split_once("://") else { return Vec::new() };
    if text.contains([' ', ';', '"', '\'']) {
        return Vec::new();
    }
    let decoded = |part: &str| percent_decode_str(part).decode_utf8().map(String::from).ok();
    let (authority, rest) = url.split_at(url.find(['/', '?', '#']).unwrap_or(url.len()));
    let login = authority.rsplit_once('@').map_or("", |(login, _)| login);
    // A colon inside a client's `${env:NAME}` does not start the password.
    let name_end = login.strip_prefix("${").and_then(|_| login.find('}')).unwrap_or(0);
    let password = login[name_end..].split_once(':').map(|(_, password)| password);

    let rest = rest.split('#').next().unwrap_or_default();
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let unnamed = password.is_none().then_some(login).into_iter().chain(path.split('/'));
    let named = query.split('&').filter_map(|pair| pair.split_once('='));
    let others = unnamed.map(|part| ("", part)).chain(named);
    let others = others.filter(|(name, part)| decoded(part).is_some_and(|it| is_key(name, &it)));
    let parts = password.into_iter().chain(others.map(|(_, part)| part));
    let placed = parts.filter(|part| !part.is_empty()).filter_map(|part| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Some((start..start + part.len(), decoded(part)?))
    });
    placed.collect()
}
