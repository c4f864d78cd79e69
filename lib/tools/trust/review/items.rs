//! A manifest for a person: a line per item, and any item in full.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use anyhow::{Result, bail};
use serde::Serialize;
use wildmatch::WildMatch;

use crate::base::json::Json;
use crate::base::layout::{self, WIDTH};
use crate::base::text::{self, one_line};
use crate::mcp::manifest::{self, Kind, Manifest};
use crate::policy::config::Effect;
use crate::tools::trust::tools::{self, Tools};

/// A note on this many items is given once, below the table.
const COMMON_NOTE: usize = 3;
const NAME_WIDTH: usize = 48;
/// A text that is longer than this is pointed out, since a line shows so little of it.
const LONG_TEXT: usize = 1_000;
/// Words seen in prompt injection. They only flag a description for the reviewer.
const WORTH_READING: [&str; 12] = [
    "<important>",
    "<system>",
    "ignore previous",
    "ignore all previous",
    "do not tell",
    "don't tell",
    "do not mention",
    "without telling",
    ".ssh/",
    "id_rsa",
    ".aws/",
    "mcp.json",
];

#[derive(Serialize)]
pub struct ItemLine {
    pub name: String,
    /// For a tool: `off`, or its effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    /// What a tool says of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    claims: Option<&'static str>,
    description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl ItemLine {
    pub fn of(kind: Kind, name: &str, item: &Json, chosen: &Tools) -> Self {
        let effect = tools::effect_of(chosen, name);
        let claims = match tools::claimed_effect(item) {
            Effect::Read => "read-only",
            Effect::Write if tools::hint(item, "destructiveHint") == Some(true) => "destroys",
            Effect::Write => "writes",
            Effect::Undeclared => "nothing",
        };
        let is_tool = kind == Kind::Tool;
        let mut notes = notes_on(item);
        notes.extend(
            manifest::why_unusable(kind, item).map(|why| format!("is withheld, since {why}")),
        );
        if let Some(meta) = item.get("_meta")
            && (meta.get("ui/resourceUri").is_some()
                || meta.get("ui").is_some_and(|it| it.get("resourceUri").is_some()))
        {
            notes.push("has an app page (ui://), which is not listed or served".to_owned());
        }
        if effect == Some(Effect::Read) && tools::claimed_effect(item) == Effect::Write {
            notes.push("is on as read, so no call is confirmed, yet it claims to write".to_owned());
        }
        if let Some(ask) =
            chosen.get(name).and_then(|it| it.ask).filter(|_| effect == Some(Effect::Write))
        {
            notes.push(format!("has ask = \"{ask}\""));
        }
        let about = ["description", "title"].iter().find_map(|key| item.get(key)?.as_str());
        Self {
            name: name.to_owned(),
            state: is_tool.then(|| effect.map_or("off".to_owned(), |effect| effect.to_string())),
            claims: is_tool.then_some(claims),
            description: about.unwrap_or_default().to_owned(),
            notes,
        }
    }

    fn cells(&self) -> Vec<String> {
        let name = text::clip(&one_line(&self.name), NAME_WIDTH).into_owned();
        self.state.clone().into_iter().chain(self.claims.map(String::from)).chain([name]).collect()
    }

    /// The start of the description. White space is collapsed, so that padding cannot push words
    /// out of sight.
    fn gist(&self, width: usize) -> String {
        let words: Vec<_> = self.description.split_whitespace().take(width).collect();
        text::clip(&one_line(&words.join(" ")), width).into_owned()
    }
}

impl fmt::Display for ItemLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(table(&[self]).trim_end())
    }
}

pub fn lines_of(manifest: &Manifest, kind: Kind, chosen: &Tools) -> Vec<ItemLine> {
    manifest.items(kind).map(|(name, item)| ItemLine::of(kind, name, item, chosen)).collect()
}

pub fn tool_table(manifest: &Manifest, chosen: &Tools) -> String {
    table(&lines_of(manifest, Kind::Tool, chosen).iter().collect::<Vec<_>>())
}

pub fn table(lines: &[&ItemLine]) -> String {
    let of_tools = lines.first().is_some_and(|line| line.state.is_some());
    let heading = of_tools.then(|| ["STATE", "CLAIMS", "TOOL"].map(String::from).to_vec());
    let rows: Vec<_> = heading.into_iter().chain(lines.iter().map(|line| line.cells())).collect();
    let laid_out = layout::columns("  ", &rows);
    let used = laid_out.lines().map(|row| row.chars().count()).max().unwrap_or(0);
    let width = WIDTH.saturating_sub(used + 3).max(30);
    let mut rows = laid_out.lines();
    let mut text = String::new();
    if of_tools {
        let _ = writeln!(text, "{:used$}  DESCRIPTION", rows.next().unwrap_or_default());
    }
    let noted = lines.iter().flat_map(|it| it.notes.iter().map(|note| (note, one_line(&it.name))));
    let mut common = layout::group(noted);
    common.retain(|(_, names)| names.len() >= COMMON_NOTE);
    let is_common: BTreeSet<_> = common.iter().map(|(note, _)| *note).collect();
    for (row, line) in rows.zip(lines) {
        let _ = writeln!(text, "{}", format!("{row:used$}  {}", line.gist(width)).trim_end());
        let notes = line.notes.iter().filter(|note| !is_common.contains(note));
        notes.for_each(|note| text += &layout::hanging("    ! ", note));
    }
    for (note, names) in common {
        text += &layout::hanging("  ! ", &format!("each of these {note}: {}", names.join(", ")));
    }
    text
}

/// Warnings about what the one-line summary cannot show, from any string or key of the item.
pub fn notes_on(item: &Json) -> Vec<String> {
    let mut strings = Vec::new();
    collect_strings(item, &mut strings);
    let is_hidden = |c: &char| text::is_invisible(*c) && !c.is_ascii_whitespace();
    let hidden: Vec<_> = strings.iter().flat_map(|text| text.chars()).filter(is_hidden).collect();
    let lowered = strings.join("\n").to_lowercase();
    let found: Vec<_> = WORTH_READING.into_iter().filter(|it| lowered.contains(it)).collect();
    let longest = strings.iter().map(|text| text.chars().count()).max().unwrap_or(0);

    let mut notes = Vec::new();
    if let Some(first) = hidden.first() {
        let count = text::count(hidden.len(), "invisible character");
        notes.push(format!("has {count}, such as {}", one_line(&first.to_string())));
    }
    if !found.is_empty() {
        notes.push(format!("says \"{}\"", found.join("\", \"")));
    }
    if longest > LONG_TEXT {
        notes.push(format!("has a text of {longest} characters"));
    }
    notes
}

pub fn collect_strings<'a>(value: &'a Json, strings: &mut Vec<&'a str>) {
    match value {
        Json::String(text) => strings.push(text),
        Json::List(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Json::Object(fields) => {
            strings.extend(fields.keys().map(String::as_str));
            fields.values().for_each(|inner| collect_strings(inner, strings));
        }
        _ => {}
    }
}

/// The items whose name or label matches a pattern, by label. `instructions` is one of them.
pub fn details(manifest: &Manifest, patterns: &[String]) -> Result<Vec<(String, Json)>> {
    let instructions = manifest.instructions.clone().map(Json::String);
    let items = Kind::ALL.into_iter().flat_map(|kind| {
        manifest.items(kind).map(move |(name, item)| (name, kind.label(name), item))
    });
    let instructions = instructions.iter().map(|it| ("instructions", "instructions".into(), it));
    let all: Vec<_> = instructions.chain(items).collect();
    let matches = |pattern: &str, name: &str, label: &str| {
        let glob = WildMatch::new(pattern);
        glob.matches(name) || glob.matches(label)
    };
    for pattern in patterns.iter().filter(|pattern| *pattern != "*") {
        if !all.iter().any(|(name, label, _)| matches(pattern, name, label)) {
            bail!(tools::no_match(manifest, pattern));
        }
    }
    let wanted = all.into_iter().filter(|it| patterns.iter().any(|p| matches(p, it.0, &it.1)));
    Ok(wanted.map(|(_, label, item)| (label, item.clone())).collect())
}

/// Every field of an item. Each line of the server's text is marked, so none can pass for ours.
pub fn outline(label: &str, item: &Json) -> String {
    let mut text = String::new();
    write_field(&mut text, 0, label, item);
    text
}

fn write_field(out: &mut String, depth: usize, key: &str, value: &Json) {
    let indent = "  ".repeat(depth);
    let lead = format!("{indent}{}:", one_line(key));
    let short = Some(value.to_string()).filter(|json| lead.len() + json.len() < WIDTH);
    match (value, short) {
        (Json::String(text), None) => {
            let _ = writeln!(out, "{lead}");
            *out += &quoted(&format!("{indent}  "), text);
        }
        (Json::Object(fields), None) => {
            let _ = writeln!(out, "{lead}");
            // Prose first, and `$defs` last.
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| (*key != "description", key.starts_with('$')));
            fields.into_iter().for_each(|(key, inner)| write_field(out, depth + 1, key, inner));
        }
        (Json::List(items), None) => {
            let _ = writeln!(out, "{lead}");
            for (index, inner) in items.iter().enumerate() {
                write_field(out, depth + 1, &index.to_string(), inner);
            }
        }
        _ => drop(writeln!(out, "{lead} {}", one_line(&value.to_string()))),
    }
}

pub fn quoted(indent: &str, text: &str) -> String {
    let width = WIDTH.saturating_sub(indent.len() + 2).max(40);
    let lines = text.lines().flat_map(|line| layout::wrap(&one_line(line), width));
    lines.map(|line| format!("{indent}| {line}\n")).collect()
}
