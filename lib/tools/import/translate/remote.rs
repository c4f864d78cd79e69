//! Entries with a URL, and those that reach one through `mcp-remote`.

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use url::Url;

use super::keys::is_key;
use super::words::Words;
use super::{Draft, Scope};
use crate::base::text::excerpt;
use crate::policy::config::{Position, references};
use crate::tools::import::foreign::Variables;
use crate::tools::import::placeholders::Piece;

/// A word of a URL's path that is this long may be a key.
const LONG_WORD: usize = 32;

pub fn fill(draft: &mut Draft, url: &str, headers: &Variables, scope: &Scope) -> Result<()> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let mut plain = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        if is_key(name, &value, scope) {
            draft.add_key(format!("query:{name}").parse()?, &value, scope)?;
        } else {
            plain.push(scope.expand_plain(pair, &mut draft.notes)?);
        }
    }
    let mut url: Url = draft.take_keys("", address, scope)?.parse().context("its URL")?;
    if !plain.is_empty() {
        url.set_query(Some(&plain.join("&")));
    }
    if references::without(url.path()).split('/').any(|word| word.len() >= LONG_WORD) {
        draft.notes.push("if its URL holds a key, keep mcp.toml and mcp.lock private".to_owned());
    }
    draft.entry.url = Some(url);

    for (name, value) in headers {
        let bearer = value.split_once(' ').filter(|(scheme, _)| {
            scheme.eq_ignore_ascii_case("bearer") && name.eq_ignore_ascii_case("authorization")
        });
        let is_reference = matches!(scope.pieces(value)[..], [(Piece::Variable { .. }, _)]);
        if let Some((_, token)) = bearer {
            draft.add_key(Position::Bearer, token.trim(), scope)?;
        } else if is_reference || is_key(name, value, scope) {
            draft.add_key(format!("header:{name}").parse()?, value, scope)?;
        } else {
            let value = scope.expand_plain(value, &mut draft.notes)?;
            draft.entry.headers.insert(name.clone(), value);
        }
    }
    if draft.keys.is_empty() {
        let name = &draft.entry.name;
        draft.notes.push(format!("if it asks for a login, run `mcp-bind login {name}` first"));
    }
    Ok(())
}

pub fn fill_from_bridge(
    draft: &mut Draft,
    args: Vec<String>,
    env: &Variables,
    scope: &Scope,
) -> Result<()> {
    let (mut words, mut url, mut headers) = (Words::new(args), None, Variables::new());
    while !words.is_empty() {
        match words.option().as_deref() {
            // A second operand is the port for its login.
            None => url = url.or(words.operand()),
            Some("--header") => {
                let mut header = words.value_of("--header")?;
                // mcp-remote fills these in from its own variables.
                for (name, value) in env {
                    header = header.replace(&format!("${{{name}}}"), value);
                }
                let (name, value) = header.split_once(':').context("--header is not NAME:VALUE")?;
                headers.insert(name.trim().to_owned(), value.trim().to_owned());
            }
            Some("--allow-http" | "--debug" | "--silent" | "--enable-proxy") => {}
            Some(option @ ("--transport" | "--host" | "--auth-timeout")) => {
                words.value_of(option)?;
            }
            Some(other) => bail!(
                "mcp-remote's option {} has no counterpart here; use `mcp-trust add --url`",
                excerpt(other)
            ),
        }
    }
    fill(draft, &url.context("mcp-remote is given no URL")?, &headers, scope)
}
