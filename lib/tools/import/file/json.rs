//! Reading JSON with comments and trailing commas.
//!
//! Claude Code keeps its whole history beside its servers. So the text is walked as a stream of
//! tokens, and only the parts that can hold a server become values.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Error, Result, anyhow, ensure};
use jsonc_parser::errors::ParseError;
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, ScannerOptions, parse_to_serde_value};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

/// The most values that are kept of one file, since each costs far more than its text.
const MOST_VALUES: usize = 100_000;

/// The JSON dialect that editors accept. A file that its own client would refuse is refused here
/// too.
pub const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A member of an object, outside any list.
struct Member<'a> {
    /// The keys that lead to it, ending with its own.
    keys: &'a [&'a str],
    /// Where its value is in the text.
    span: Range<usize>,
    /// How many values that holds, itself included.
    values: usize,
}

/// Parses what can hold servers: the `wanted` keys at the top, any object there that has a
/// `command` or a `url`, and each project's `mcpServers`. An empty file counts as an empty object.
pub fn parse(text: &str, wanted: &[&str]) -> Result<Value> {
    let text = &*without_lone_surrogates(text);
    parse_to_serde_value::<IgnoredAny>(text, &DIALECT).map_err(explain)?;
    let mut kept = 0;
    let mut keep = |Member { span, values, .. }| {
        kept += values;
        ensure!(kept <= MOST_VALUES, "its servers hold more than the limit of 100,000 values");
        parse_to_serde_value::<Value>(&text[span], &DIALECT).map_err(explain)
    };
    // Of duplicate keys the last wins, as it does for the client.
    let (mut root, mut projects) = (Map::new(), Map::new());
    let (mut servers, mut is_an_entry) = (None, false);
    walk(text, 3, |Member { keys, span, values }| {
        let is_empty_map = values == 1 && text[span.clone()].starts_with('{');
        let member = Member { keys: &[], span, values };
        match *keys {
            ["projects", _, "mcpServers"] => {
                servers = (!is_empty_map).then(|| keep(member)).transpose()?;
            }
            ["projects", folder] => match servers.take() {
                Some(it) => drop(projects.insert(folder.into(), json!({"mcpServers": it}))),
                None => drop(projects.remove(folder)),
            },
            ["projects"] => {
                drop(root.insert("projects".into(), std::mem::take(&mut projects).into()))
            }
            [_, "command" | "url"] => is_an_entry = true,
            [key] if std::mem::take(&mut is_an_entry) || wanted.contains(&key) => {
                root.insert(key.into(), keep(member)?);
            }
            [key] => drop(root.remove(key)),
            _ => {}
        }
        Ok(())
    })?;
    Ok(root.into())
}

/// Where the value at `keys` is in a text that has been parsed.
pub fn span_of(text: &str, keys: &[String]) -> Result<Range<usize>> {
    let mut found = None;
    walk(&without_lone_surrogates(text), keys.len(), |member| {
        found = (member.keys == keys).then_some(member.span).or(found.take());
        Ok(())
    })?;
    found.context("the entry is gone")
}

/// Visits each member of well-formed JSON down to `depth` keys, after those inside it.
fn walk(text: &str, depth: usize, mut visit: impl FnMut(Member) -> Result<()>) -> Result<()> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    match next(&mut scanner)? {
        None => Ok(()),
        Some(Token::OpenBrace) => walk_object(&mut scanner, &[], depth, &mut visit).map(drop),
        Some(_) => Err(anyhow!("it is not a client's config, which is one JSON object")),
    }
}

/// Reads to the end of an object that has been opened, and counts its values.
fn walk_object(
    scanner: &mut Scanner,
    above: &[&str],
    depth: usize,
    visit: &mut impl FnMut(Member) -> Result<()>,
) -> Result<usize> {
    let mut all = 1;
    while let Some(Token::String(key)) = next(scanner)? {
        let (keys, first) = (&[above, &[&key]].concat(), next(scanner)?);
        let start = scanner.token_start();
        let values = match first {
            Some(Token::OpenBrace) if keys.len() < depth => {
                walk_object(scanner, keys, depth, visit)?
            }
            Some(Token::OpenBrace | Token::OpenBracket) => skip_container(scanner)?,
            _ => 1,
        };
        visit(Member { keys, span: start..scanner.token_end(), values })?;
        all += values;
    }
    Ok(all)
}

/// Reads to the end of a list or object that has been opened, and counts its values.
fn skip_container(scanner: &mut Scanner) -> Result<usize> {
    let (mut open, mut values) = (1, 1);
    while open > 0 {
        match scanner.scan().map_err(explain)? {
            Some(Token::OpenBrace | Token::OpenBracket) => (open, values) = (open + 1, values + 1),
            Some(Token::CloseBrace | Token::CloseBracket) | None => open -= 1,
            // The string before it was a key.
            Some(Token::Colon) => values -= 1,
            Some(Token::Comma | Token::CommentLine(_) | Token::CommentBlock(_)) => {}
            Some(_) => values += 1,
        }
    }
    Ok(values)
}

/// The next token that is neither a comment nor a separator.
fn next<'a>(scanner: &mut Scanner<'a>) -> Result<Option<Token<'a>>> {
    loop {
        match scanner.scan().map_err(explain)? {
            Some(Token::Comma | Token::Colon | Token::CommentLine(_) | Token::CommentBlock(_)) => {}
            token => return Ok(token),
        }
    }
}

pub fn explain(error: ParseError) -> Error {
    anyhow!("line {}, column {}: {}", error.line_display(), error.column_display(), error.kind())
}

/// Replaces each escape for half of a surrogate pair, which JavaScript writes for a string that was
/// cut inside an emoji. `\ufffd` is as long, so every offset still fits the original text.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit_at =
        |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (Cow::Borrowed(text), 0);
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit_at(at), unit_at(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => next = at + 12,
            (Some(0xD800..=0xDFFF), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}
