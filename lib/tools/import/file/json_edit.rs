//! Editing an entry in JSON by replacing spans of its text, so that its layout and comments stay.

use std::ops::Range;

use anyhow::{Context, Result};
use jsonc_parser::ast::ObjectProp;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseResult, parse_to_ast};
use serde_json::Value;

use super::json::{DIALECT, explain, span_of, without_lone_surrogates};
use super::launch::{Launch, is_launch_key};
use crate::base::files::line_ending;

type Edit = (Range<usize>, String);

/// Replaces an entry's launch keys. The new ones go where the first old one was.
pub fn set_launch(whole: &mut String, keys: &[String], launch: &Launch) -> Result<()> {
    let place = span_of(whole, keys)?;
    let text = &whole[place.clone()];
    let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
    let readable = without_lone_surrogates(text);
    let ParseResult { value, tokens, .. } =
        parse_to_ast(&readable, &collect, &DIALECT).map_err(explain)?;
    let entry = value.as_ref().and_then(|entry| entry.as_object());
    let fields = &entry.context("the entry is gone")?.properties;
    let layout =
        Layout { text, line_ending: line_ending(whole), tokens: tokens.unwrap_or_default() };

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
    let mut edited = text.to_owned();
    for (span, new) in edits {
        edited.replace_range(span, &new);
    }
    whole.replace_range(place, &edited);
    Ok(())
}

struct Layout<'a> {
    text: &'a str,
    line_ending: &'a str,
    tokens: Vec<TokenAndRange<'a>>,
}

impl Layout<'_> {
    fn replace(&self, field: &ObjectProp, launch: &Launch) -> Edit {
        let gap = match self.indent_of(field) {
            Some(indent) => format!(",{}{indent}", self.line_ending),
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
        let gap = [self.line_ending, self.indent_of(field).unwrap_or_default()].concat();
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
