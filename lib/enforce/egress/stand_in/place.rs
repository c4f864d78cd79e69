//! Finding a stand-in at one position of a request, and putting something else there.

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use percent_encoding::percent_decode_str;

use super::fields::{Fields, percent_encoded};
use crate::enforce::egress::http::Request;
use crate::policy::config::Position;

const SEARCHED_POSITIONS: usize = 400;

/// The positions that a request's headers and query have, with `Authorization` first.
pub fn in_request(request: &Request) -> impl Iterator<Item = Position> {
    let headers = request.headers.0.iter().map(|(name, _)| format!("header:{name}"));
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let queries = Fields::Pairs(query).names().into_iter().map(|name| format!("query:{name}"));
    let others = headers.chain(queries).filter_map(|written| written.parse().ok());
    [Position::Bearer].into_iter().chain(others).take(SEARCHED_POSITIONS)
}

/// The first position of a stand-in in a request.
pub fn find(request: &Request, stand_ins: &[String]) -> Option<Position> {
    let is_anywhere = is_in_head(request, stand_ins) || is_in_body(request, stand_ins);
    let mut copy = is_anywhere.then(|| request.clone())?;
    let path = start_of_path(request, stand_ins).map(|start| format!("path:{start}"));
    let fields = Fields::of_body(request).map(Fields::names).unwrap_or_default();
    let others = path.into_iter().chain(fields.iter().map(|name| format!("field:{name}")));
    let others = others.filter_map(|written| written.parse().ok()).take(SEARCHED_POSITIONS);
    in_request(request).chain(others).find(|at| replace(&mut copy, at, stand_ins, "").is_some())
}

/// Replaces the stand-ins at a position; `None` if there is none. The result holds each Basic token
/// that changed, as it is now and as it was.
pub fn replace(
    request: &mut Request,
    position: &Position,
    stand_ins: &[String],
    with: &str,
) -> Option<Vec<(String, String)>> {
    let swapped = |text: &str| {
        stand_ins.iter().find(|stand_in| text.contains(*stand_in)).map(|s| text.replace(s, with))
    };
    let header = match position {
        Position::Query(name) => {
            let (path, query) = request.target.split_once('?')?;
            request.target = format!("{path}?{}", Fields::Pairs(query).with(name, swapped)?);
            return Some(Vec::new());
        }
        Position::Path(start) => {
            request.target = with_in_path(&request.target, start, stand_ins, with)?;
            return Some(Vec::new());
        }
        Position::Field(name) => {
            request.body = Fields::of_body(request)?.with(name, swapped)?.into();
            return Some(Vec::new());
        }
        Position::Header(name) => name,
        Position::Bearer => "authorization",
        _ => return None,
    };
    let mut tokens: Option<Vec<_>> = None;
    for (_, value) in request.headers.0.iter_mut().filter(|(n, _)| n.eq_ignore_ascii_case(header)) {
        let Ok(text) = String::from_utf8(value.clone()) else { continue };
        if let Some(new) = swapped(&text) {
            *value = new.into_bytes();
            tokens.get_or_insert_default();
        } else if let Some((token, pair)) = basic(&text)
            && let Some(new) = swapped(&pair).map(|pair| BASE64_STANDARD.encode(pair))
        {
            *value = format!("Basic {new}").into_bytes();
            tokens.get_or_insert_default().push((new, token.to_owned()));
        }
    }
    tokens
}

pub fn is_in_body(request: &Request, stand_ins: &[String]) -> bool {
    let has = |text: &str| memmem::find(&request.body, text.as_bytes()).is_some();
    stand_ins.iter().any(|stand_in| has(stand_in) || has(&percent_encoded(stand_in)))
}

pub fn is_in_head(request: &Request, stand_ins: &[String]) -> bool {
    let values = request.headers.0.iter().map(|(_, value)| String::from_utf8_lossy(value));
    values.chain([percent_decode_str(&request.target).decode_utf8_lossy()]).any(|text| {
        let pair = basic(&text).map(|(_, pair)| pair).unwrap_or_default();
        stand_ins.iter().any(|stand_in| text.contains(stand_in) || pair.contains(stand_in))
    })
}

/// The token of a Basic header, and the name and password in it.
fn basic(value: &str) -> Option<(&str, String)> {
    let (_, token) =
        value.split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case("basic"))?;
    Some((token.trim(), String::from_utf8(BASE64_STANDARD.decode(token.trim()).ok()?).ok()?))
}

/// What comes before a stand-in in a request's path.
fn start_of_path<'a>(request: &'a Request, stand_ins: &[String]) -> Option<&'a str> {
    let path = request.target.split('?').next()?;
    let at = |it: &String| path.find(it).or_else(|| path.find(&percent_encoded(it)));
    Some(&path[..stand_ins.iter().find_map(at)?])
}

/// The target with `with` in place of a stand-in that follows `start`, and encoded as that was.
fn with_in_path(target: &str, start: &str, stand_ins: &[String], with: &str) -> Option<String> {
    let rest = target.strip_prefix(start)?;
    stand_ins.iter().find_map(|stand_in| match rest.strip_prefix(stand_in) {
        Some(end) => Some(format!("{start}{with}{end}")),
        None => {
            let end = rest.strip_prefix(&percent_encoded(stand_in))?;
            Some(format!("{start}{}{end}", percent_encoded(with)))
        }
    })
}
