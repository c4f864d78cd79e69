//! Finding a stand-in at one position of a request, and putting something else there.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::enforce::egress::http::Request;
use crate::policy::config::Position;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

const SEARCHED_POSITIONS: usize = 400;

pub fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The positions that a request has, with `Authorization` first.
pub fn in_request(request: &Request) -> impl Iterator<Item = Position> {
    let headers = request.headers.0.iter().map(|(name, _)| format!("header:{name}"));
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let names = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    let queries =
        names.map(|name| format!("query:{}", percent_decode_str(name).decode_utf8_lossy()));
    let others = headers.chain(queries).filter_map(|written| written.parse().ok());
    [Position::Bearer].into_iter().chain(others).take(SEARCHED_POSITIONS)
}

/// The first position of a stand-in in a request.
pub fn find(request: &Request, stand_ins: &[String]) -> Option<Position> {
    let mut copy = is_anywhere(request, stand_ins).then(|| request.clone())?;
    in_request(request).find(|position| replace(&mut copy, position, stand_ins, "").is_some())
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
        Position::Query(name) => return replace_in_query(request, name, swapped).then(Vec::new),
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

pub fn is_anywhere(request: &Request, stand_ins: &[String]) -> bool {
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

fn replace_in_query(
    request: &mut Request,
    name: &str,
    swapped: impl Fn(&str) -> Option<String>,
) -> bool {
    let Some((path, query)) = request.target.split_once('?') else { return false };
    let swap_pair = |pair: &str| {
        let (written, value) = pair.split_once('=')?;
        let value = percent_decode_str(value).decode_utf8().ok()?;
        let is_named = percent_decode_str(written).eq(name.bytes());
        let new = swapped(&value).filter(|_| is_named)?;
        Some(format!("{written}={}", percent_encoded(&new)))
    };
    let pairs = query.split('&').map(|pair| swap_pair(pair).unwrap_or_else(|| pair.to_owned()));
    let new = format!("{path}?{}", pairs.collect::<Vec<_>>().join("&"));
    std::mem::replace(&mut request.target, new) != request.target
}
