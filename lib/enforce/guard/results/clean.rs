//! One pass over every string of a reply, keys included.
//!
//! It comes before anything looks at the reply's structure. Otherwise a key such as `_me<ESC>ta`
//! would pass the filters, and become `_meta` afterwards.

use std::borrow::Cow;
use std::sync::Arc;

use crate::base::json;
use crate::base::secrets::{Scanner, marker, plain};

/// The one everyday use of tag characters: the flags of England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

pub struct Cleaner {
    scanner: Arc<Scanner>,
    with_shapes: bool,
    /// The class of each secret that was taken out, once.
    pub redacted: Vec<String>,
    /// Whether any block can need more than this pass. Few do.
    pub blocks_need_a_look: bool,
}

impl Cleaner {
    pub fn new(scanner: Arc<Scanner>, with_shapes: bool) -> Self {
        Self { scanner, with_shapes, redacted: Vec::new(), blocks_need_a_look: false }
    }

    /// `seen` gets each string as the client will.
    pub fn clean<'a>(&mut self, json: &'a str, mut seen: impl FnMut(&str)) -> Cow<'a, str> {
        let cleaned = json::rewrite_strings(json, |text| {
            let mut changed = self.redact(text);
            // Stripping joins what stood apart, so its outcome is searched again.
            if let Some(stripped) = strip(changed.as_deref().unwrap_or(text)) {
                changed = self.redact(&stripped).or(Some(stripped));
            }
            let text = changed.as_deref().unwrap_or(text);
            self.blocks_need_a_look |= changed.is_some() || super::blocks::may_need_reshaping(text);
            seen(text);
            changed
        });
        self.redact_numbers(&cleaned).map_or(cleaned, Cow::Owned)
    }

    fn redact(&mut self, text: &str) -> Option<String> {
        self.scanner.redact(text, self.with_shapes, |class| note(&mut self.redacted, class))
    }

    /// A number that holds a key becomes a string.
    fn redact_numbers(&mut self, json: &str) -> Option<String> {
        if !self.scanner.has_number() {
            return None;
        }
        json::numbers_to_strings(json, |number| {
            let class = self.scanner.find(number, false).first()?.class;
            note(&mut self.redacted, class);
            Some(marker(class))
        })
    }
}

fn note(classes: &mut Vec<String>, class: &str) {
    if !classes.iter().any(|known| known == class) {
        classes.push(class.to_owned());
    }
}

/// The text without tag characters and terminal escapes, or `None` if it had none.
fn strip(text: &str) -> Option<String> {
    let is_stripped = |c: char| {
        matches!(c, '\u{1b}' | '\u{90}' | '\u{9b}' | '\u{9d}' | '\u{e0000}'..='\u{e007f}')
    };
    // The first bytes of those characters in UTF-8.
    let mut suspects = memchr::memchr3_iter(0x1b, 0xc2, 0xf3, text.as_bytes());
    let first = suspects.find(|at| text[*at..].starts_with(is_stripped))?;
    let (mut kept, mut rest) = (text[..first].to_owned(), &text[first..]);
    while let Some(c) = rest.chars().next() {
        if let Some(flag) =
            FLAG_TAGS.iter().find(|tags| rest.starts_with(*tags) && kept.ends_with('🏴'))
        {
            kept.push_str(flag);
            rest = &rest[flag.len()..];
            continue;
        }
        // A colour code goes whole: its `[1;31m` would be left as litter.
        rest = &rest[plain::terminal_escape(rest).unwrap_or(c.len_utf8())..];
        if !is_stripped(c) {
            kept.push(c);
        }
    }
    (kept.len() < text.len()).then_some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_tags_go_and_other_text_stays() {
        assert_eq!(strip("\u{1b}[1;31mred\u{1b}[0m \u{e0041}é\u{1b}").as_deref(), Some("red é"));
        assert_eq!(strip("°C ½ 👩\u{200d}🔬\ttab\r\n"), None);
        let flag = format!("🏴{}", FLAG_TAGS[0]);
        assert_eq!(strip(&flag), None);
        assert_eq!(strip(&format!("{flag}{}", FLAG_TAGS[1])), Some(flag));
    }
}
