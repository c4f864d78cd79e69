//! Markdown pages, and the code blocks in them.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub struct Block {
    pub language: String,
    /// The word after the language, as in ` ```js server.js `.
    pub label: String,
    pub text: String,
    /// Whether `<!-- run -->` is right above it.
    pub is_run: bool,
}

/// The files of a folder of the checkout whose names end so.
pub fn files_in(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    let found = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = found.map(|entry| entry.unwrap().path());
    paths.filter(|path| endings.iter().any(|end| path.to_string_lossy().ends_with(end))).collect()
}

pub fn paths() -> impl Iterator<Item = PathBuf> {
    ["", "docs", "docs/guides", "man/prose"].into_iter().flat_map(|it| files_in(it, &[".md"]))
}

pub fn all() -> Vec<(PathBuf, Vec<Block>)> {
    paths().map(|path| (path.clone(), blocks(&fs::read_to_string(path).unwrap()))).collect()
}

impl Block {
    fn new(info: &str, text: String, is_run: bool) -> Self {
        let (language, label) = info.split_once(' ').unwrap_or((info, ""));
        Self { language: language.to_owned(), label: label.to_owned(), text, is_run }
    }
}

/// The set-up in a `<!-- run: … -->` is a block too.
pub fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut html, mut open) = (Vec::new(), String::new(), None);
    let mut mark_end = None;
    for (event, span) in Parser::new(page).into_offset_iter() {
        match event {
            Event::Html(text) => html += &text,
            Event::End(TagEnd::HtmlBlock) => {
                let comment = std::mem::take(&mut html);
                let mark = comment.trim().strip_prefix("<!-- run");
                if let Some(set_up) = mark.and_then(|rest| rest.strip_suffix("-->")) {
                    let text = format!("{}\n:\n", set_up.trim_start_matches(':'));
                    blocks.push(Block::new("sh", text, true));
                    mark_end = Some(span.end);
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let is_run = mark_end.is_some_and(|end| page[end..span.start].trim().is_empty());
                open = Some(Block::new(&info, String::new(), is_run));
            }
            Event::Text(text) => open.iter_mut().for_each(|block| block.text += &text),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}
