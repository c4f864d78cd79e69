//! JSON with comments and trailing commas, edited by replacing spans of its text.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ast::{Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult};
use serde_json::{Map, Value};

use super::launch::{Launch, is_launch_key};
use crate::base::files::line_ending;

/// The JSON dialect that editors accept. A file that its own client would refuse is refused here
/// too.
const DIALECT: ParseOptions = ParseOptions {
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

type Edit = (Range<usize>, String);

/// Parses a client's file. An empty one counts as an empty object.
pub fn parse(text: &str) -> Result<Value> {
    let text = without_lone_surrogates(text);
    let parsed = scan(&text, &CollectOptions::default())?;
    Ok(parsed.value.map_or(Value::Object(Map::new()), Value::from))
}

/// Replaces each escape for half of a surrogate pair, which JavaScript writes for a string that was
/// cut inside an emoji. `\ufffd` is as long, so every offset still fits the original text.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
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

fn scan<'a>(text: &'a str, collect: &CollectOptions) -> Result<ParseResult<'a>> {
    jsonc_parser::parse_to_ast(text, collect, &DIALECT).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        anyhow!("line {line}, column {column}: {}", error.kind())
    })
}

/// Replaces an entry's launch keys. The new ones go where the first old one was.
pub fn set_launch(text: &str, keys: &[String], launch: &Launch) -> Result<String> {
    let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
    let readable = without_lone_surrogates(text);
    let ParseResult { value, tokens, .. } = scan(&readable, &collect)?;
    let root = value.as_ref().and_then(|root| root.as_object());
    let entry = keys.iter().fold(root, |object, key| member(object?, key));
    let fields = &entry.context("the entry is gone")?.properties;
    let layout = Layout { text, tokens: tokens.unwrap_or_default() };

    let is_old = |field: &&ObjectProp| is_launch_key(field.name.as_str());
    let first = fields.iter().find(is_old).context("the entry names no program and no URL")?;
    let mut edits = vec![layout.replace(first, launch)];
    let mut last_kept = first;
    for field in fields.iter().filter(|field| field.start() > first.start()) {
        if is_old(&field) {
            edits.extend(layout.remove(field));
        } else {
            last_kept = field;
        }
    }
    if fields.last().is_some_and(|last| layout.comma_after(last).is_none()) {
        edits.extend(layout.comma_after(last_kept).map(|comma| (comma, String::new())));
    }

    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    let mut text = text.to_owned();
    for (span, new) in edits {
        text.replace_range(span, &new);
    }
    Ok(text)
}

/// Looks up a nested object. With duplicate keys the last wins, as it does for the client.
fn member<'a>(object: &'a Object<'a>, key: &str) -> Option<&'a Object<'a>> {
    object.properties.iter().rfind(|field| field.name.as_str() == key)?.value.as_object()
}

struct Layout<'a> {
    text: &'a str,
    tokens: Vec<TokenAndRange<'a>>,
}

impl Layout<'_> {
    fn replace(&self, field: &ObjectProp, launch: &Launch) -> Edit {
        let gap = match self.indent_of(field) {
            Some(indent) => format!(",{}{indent}", line_ending(self.text)),
            None => ", ".to_owned(),
        };
        let fields: Vec<_> = launch.iter().map(|(key, value)| spaced_field(key, value)).collect();
        (field.start()..field.end(), self.comments_in(field) + &fields.join(&gap))
    }

    fn remove(&self, field: &ObjectProp) -> Vec<Edit> {
        let (comma, comments) = (self.comma_after(field), self.comments_in(field));
        let rest = self.text[field.end()..].split_inclusive('\n').next().unwrap_or_default();
        match self.indent_of(field) {
            Some(indent) if rest.trim() == if comma.is_some() { "," } else { "" } => {
                let lines = format!("{indent}{comments}").trim_end_matches([' ', '\t']).to_owned();
                vec![(field.start() - indent.len()..field.end() + rest.len(), lines)]
            }
            _ => {
                let comma = comma.map(|comma| (comma, String::new()));
                comma.into_iter().chain([(field.start()..field.end(), comments)]).collect()
            }
        }
    }

    /// A field's indentation, or `None` if it does not start its line.
    fn indent_of(&self, field: &ObjectProp) -> Option<&str> {
        let (_, before) = self.text[..field.start()].rsplit_once('\n')?;
        before.trim().is_empty().then_some(before)
    }

    /// The comments inside a field, each followed by a line break and the field's indentation.
    fn comments_in(&self, field: &ObjectProp) -> String {
        let gap = [line_ending(self.text), self.indent_of(field).unwrap_or_default()].concat();
        let inside = self.from(field.start()).take_while(|token| token.range.end <= field.end());
        let comments = inside.filter(|token| is_comment(token));
        comments.flat_map(|it| [self.text[it.range.start..it.range.end].trim_end(), &gap]).collect()
    }

    fn comma_after(&self, field: &ObjectProp) -> Option<Range<usize>> {
        let next = self.from(field.end()).find(|token| !is_comment(token))?;
        matches!(next.token, Token::Comma).then_some(next.range.start..next.range.end)
    }

    fn from(&self, offset: usize) -> impl Iterator<Item = &TokenAndRange<'_>> {
        self.tokens[self.tokens.partition_point(|token| token.range.start < offset)..].iter()
    }
}

fn is_comment(token: &TokenAndRange) -> bool {
    matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_))
}

fn spaced_field(key: &str, value: &Value) -> String {
    format!("{}: {}", Value::from(key), spaced(value))
}

/// Formats a value on one line, spaced as a person would type it.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) if !fields.is_empty() => {
            let fields: Vec<_> = fields.iter().map(|(key, it)| spaced_field(key, it)).collect();
            format!("{{ {} }}", fields.join(", "))
        }
        plain => plain.to_string(),
    }
}
