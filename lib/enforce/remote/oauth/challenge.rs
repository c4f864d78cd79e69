//! How a server says that it wants a login: `WWW-Authenticate` (RFC 9110 and RFC 6750).

use std::mem;

use anyhow::Result;
use ureq::http::header::WWW_AUTHENTICATE;

use crate::enforce::credentials::login::Account;
use crate::enforce::remote::reply::Reply;

const SCOPES: usize = 256;

/// The parameters of a `Bearer` challenge.
#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    error: Option<String>,
}

impl Challenge {
    /// The challenge of a reply that refuses a request for lack of a login. That of a 401 may be
    /// empty.
    pub fn of_refusal(reply: &Reply) -> Option<Self> {
        match reply.status.as_u16() {
            401 => Some(Self::of(reply).unwrap_or_default()),
            403 => Self::of(reply),
            _ => None,
        }
    }

    fn of(reply: &Reply) -> Option<Self> {
        let values = reply.headers.get_all(WWW_AUTHENTICATE).into_iter();
        values.filter_map(|value| Self::parse(&String::from_utf8_lossy(value.as_bytes()))).next()
    }

    /// Whether the reply refuses the token itself, so that a new one could help.
    pub fn refuses_token(reply: &Reply) -> bool {
        let error = || Self::of(reply).and_then(|challenge| challenge.error);
        match reply.status.as_u16() {
            401 => error().as_deref() != Some("insufficient_scope"),
            400 | 403 => error().as_deref() == Some("invalid_token"),
            _ => false,
        }
    }

    pub fn wants_more_scope(&self) -> bool {
        self.error.as_deref().map_or(!self.scopes.is_empty(), |it| it == "insufficient_scope")
    }

    fn parse(header: &str) -> Option<Self> {
        let mut words = words_of(header).into_iter();
        words.find(|(word, value)| value.is_none() && word.eq_ignore_ascii_case("bearer"))?;
        let mut challenge = Self::default();
        // A word with no value is the scheme of the next challenge.
        for (name, value) in words.map_while(|(name, value)| Some((name, value?))) {
            match name.to_ascii_lowercase().as_str() {
                "resource_metadata" => challenge.resource_metadata = Some(value),
                "scope" => add_scopes(&mut challenge.scopes, [&value]),
                "error" => challenge.error = Some(value),
                _ => {}
            }
        }
        Some(challenge)
    }
}

/// The header as `word` and `name=value` items, with quotes undone.
fn words_of(header: &str) -> Vec<(String, Option<String>)> {
    let mut words = Vec::new();
    let (mut word, mut value) = (String::new(), None::<String>);
    let (mut is_quoted, mut after_gap) = (false, false);
    let mut characters = header.chars();
    while let Some(mut c) = characters.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            ' ' | '\t' if !is_quoted => after_gap = true,
            ',' if !is_quoted => words.push((mem::take(&mut word), value.take())),
            '=' if value.is_none() => value = Some(String::new()),
            _ => {
                if c == '\\' && is_quoted {
                    c = characters.next().unwrap_or(c);
                }
                if mem::take(&mut after_gap) && value.as_ref().is_none_or(|text| !text.is_empty()) {
                    words.push((mem::take(&mut word), value.take()));
                }
                value.as_mut().unwrap_or(&mut word).push(c);
            }
        }
    }
    words.push((word, value));
    words.retain(|(word, _)| !word.is_empty());
    words
}

/// Adds each well-formed scope that is new. An item may hold several, with spaces between.
pub fn add_scopes<'a>(scopes: &mut Vec<String>, more: impl IntoIterator<Item = &'a String>) {
    for scope in more.into_iter().flat_map(|item| item.split_ascii_whitespace()) {
        let is_sound = scope.len() <= 512 && scope.bytes().all(|byte| byte.is_ascii_graphic());
        if is_sound && scopes.len() < SCOPES && !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.to_owned());
        }
    }
}

/// Remembers scopes that the server asks for. Tells whether a new login could help.
pub fn note_wanted(account: &Account, scopes: &[String]) -> Result<bool> {
    let writer = account.lock()?;
    let mut login = account.load()?;
    let grant = &mut login.grant;
    let lacking: Vec<_> = scopes.iter().filter(|scope| !grant.scopes.contains(scope)).collect();
    if lacking.is_empty() {
        return Ok(scopes.is_empty());
    }
    add_scopes(&mut grant.wanted_scopes, lacking);
    writer.write(&login).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let header = r#"Basic realm="a, Bearer scope=no", bearer  Scope = "r w r",error=insufficient_scope, error_description="say \"scope=x\"", resource_metadata="https://a.test/m?v=1", DPoP scope="z""#;
        let challenge = Challenge::parse(header).unwrap();
        assert_eq!(challenge.scopes, ["r", "w"]);
        assert_eq!(challenge.resource_metadata.as_deref(), Some("https://a.test/m?v=1"));
        assert!(challenge.wants_more_scope());
    }

    #[test]
    fn a_bare_scheme_is_a_challenge_and_another_scheme_is_not() {
        assert_eq!(Challenge::parse("Bearer"), Some(Challenge::default()));
        assert_eq!(Challenge::parse(r#"Basic realm="Bearer""#), None);
    }
}
