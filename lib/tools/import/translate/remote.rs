//! Entries with a URL, and those that reach one through `mcp-remote`.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use super::keys::is_key;
use super::words::Words;
use super::{Draft, Scope};
use crate::base::text::{excerpt, shell_line};
use crate::policy::config::{Position, references};
use crate::tools::import::foreign::{Foreign, Variables};
use crate::tools::import::placeholders::Piece;

/// A word of a URL's path that is this long may be a key.
const LONG_WORD: usize = 32;

pub fn fill(draft: &mut Draft, url: &str, foreign: &Foreign, scope: &Scope) -> Result<()> {
    // mcp-remote and some clients fill a header in from the entry's own variables.
    let mut headers = foreign.headers.clone();
    for (name, value) in &foreign.env {
        let written = format!("${{{name}}}");
        if headers.values().any(|header| header.contains(&written)) {
            headers.values_mut().for_each(|header| *header = header.replace(&written, value));
        } else if !draft.note_proxy_variable(name, true) {
            let name = excerpt(name);
            draft.notes.push(format!("{name} is left out, since a remote server has no variables"));
        }
    }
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
    let address = take_login(draft, address, scope)?;
    let mut url: Url = draft.take_keys("", &address, scope)?.parse().context("its URL")?;
    if !plain.is_empty() {
        url.set_query(Some(&plain.join("&")));
    }
    if references::without(url.path()).split('/').any(|word| word.len() >= LONG_WORD) {
        draft.notes.push("if its URL holds a key, keep mcp.toml and mcp.lock private".to_owned());
    }
    draft.entry.url = Some(url);

    for (name, value) in &headers {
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
    if draft.keys.is_empty() || !foreign.login_flags.is_empty() {
        let words = ["mcp-bind", "login", draft.entry.name.as_str()].into_iter();
        let login = shell_line(words.chain(foreign.login_flags.iter().map(String::as_str)));
        draft.notes.push(format!("if it asks for a login, run `{login}` first"));
    }
    Ok(())
}

/// Turns the `NAME:PASSWORD@` of a URL into the header that a client sends for it, and gives the rest.
fn take_login(draft: &mut Draft, address: &str, scope: &Scope) -> Result<String> {
    let (scheme, rest) = address.split_once("://").unwrap_or_default();
    let Some((login, _)) = rest.split('/').next().and_then(|it| it.rsplit_once('@')) else {
        return Ok(address.to_owned());
    };
    let mut pair: Vec<_> = percent_decode_str(&scope.expand(login, &mut draft.notes)?).collect();
    pair.extend((!pair.contains(&b':')).then_some(b':'));
    let header = format!("Basic {}", BASE64_STANDARD.encode(pair));
    draft.add_key("header:Authorization".parse()?, &header, scope)?;
    Ok(format!("{scheme}://{}", &rest[login.len() + 1..]))
}

pub fn fill_from_bridge(
    draft: &mut Draft,
    args: Vec<String>,
    env: Variables,
    scope: &Scope,
) -> Result<()> {
    let (mut words, mut url, mut headers) = (Words::new(args), None, Variables::new());
    while !words.is_empty() {
        match words.option().as_deref() {
            // A second operand is the port for its login.
            None => url = url.or(words.operand()),
            Some("--header") => {
                let header = words.value_of("--header")?;
                let (name, value) = header.split_once(':').context("--header is not NAME:VALUE")?;
                headers.insert(name.trim().to_owned(), value.trim().to_owned());
            }
            Some("--allow-http" | "--debug" | "--silent" | "--enable-proxy") => {}
            Some(option @ ("--transport" | "--host" | "--auth-timeout")) => {
                words.value_of(option)?;
                draft.notes.push(format!("mcp-remote's {option} is left out, as it is not needed"));
            }
            Some(other) => bail!(
                "mcp-remote's option {} has no counterpart here; use `mcp-trust add --url`",
                excerpt(other)
            ),
        }
    }
    let url = url.context("mcp-remote is given no URL")?;
    fill(draft, &url, &Foreign { headers, env, ..Foreign::default() }, scope)
}
