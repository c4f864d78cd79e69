//! Normalising text by undoing escapes and separators. Every search for a key or private text uses
//! it.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::text::is_invisible;

/// How many layers of escapes are undone, as in a URL inside JSON inside JSON.
pub const LAYERS: usize = 4;

const ENTITIES: [(&str, char); 6] =
    [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\''), ("nbsp", ' ')];

/// The bytes with which an escape or an invisible character can begin.
static MAY_ESCAPE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(byte as u8,
            0..=8 | 0x0e..=0x1f | b'%' | b'&' | b'<' | b'\\' | 0x7f
            | 0xc2 | 0xcd | 0xd8 | 0xe1..=0xe3 | 0xef | 0xf0 | 0xf3);
        byte += 1;
    }
    table
};

/// One way to simplify a text. A place in the result can be traced back to the original.
#[derive(Clone, Copy)]
pub enum Step {
    /// Undoes one layer of percent, backslash and HTML escapes, and drops terminal escapes and
    /// invisible characters.
    Unescape,
    /// Keeps only letters and digits, in lower case, and of a hex dump only the bytes.
    Squeeze,
}

/// A callback that receives each range of the original in order, with its replacement.
type Parts<'a> = &'a mut dyn FnMut(Range<usize>, &str);

impl Step {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        let (mut simple, mut is_same) = (String::new(), false);
        self.walk(text, &mut |place, part| match place.len() == text.len() && part == text {
            true => is_same = true,
            false => simple.push_str(part),
        });
        if let Self::Squeeze = self {
            return if is_same { text.to_ascii_lowercase() } else { lower(simple) }.into();
        }
        if is_same { text.into() } else { simple.into() }
    }

    /// Maps ranges in `self.apply(text)` back to the ranges in `text` that they came from.
    pub fn trace_back<'a>(self, text: &str, places: impl Iterator<Item = &'a mut Range<usize>>) {
        // A range's end is mapped by way of its last byte.
        let mut edges: Vec<_> = places
            .flat_map(|Range { start, end }| [(*start, false, start), (*end - 1, true, end)])
            .collect();
        if edges.is_empty() {
            return;
        }
        edges.sort_unstable_by_key(|(byte, ..)| *byte);
        let (mut edges, mut done) = (edges.into_iter().peekable(), 0);
        self.walk(text, &mut |place, part| {
            while let Some((byte, is_end, edge)) = edges.next_if(|it| it.0 < done + part.len()) {
                *edge = match (part.len() == place.len(), is_end) {
                    (true, _) => place.start + byte - done + usize::from(is_end),
                    (false, false) => place.start,
                    (false, true) => place.end,
                };
            }
            done += part.len();
        });
    }

    fn walk(self, text: &str, parts: Parts) {
        match self {
            Self::Unescape => unescape(text, parts),
            Self::Squeeze => squeeze(text, parts),
        }
    }
}

fn lower(mut text: String) -> String {
    text.make_ascii_lowercase();
    text
}

/// The text with all its layers of escapes undone.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..LAYERS {
        let Cow::Owned(next) = Step::Unescape.apply(&text) else { break };
        text = next.into();
    }
    text
}

fn unescape(text: &str, parts: Parts) {
    let (bytes, length, mut at, mut kept) = (text.as_bytes(), text.len(), 0, 0);
    while at < length {
        if MAY_ESCAPE[bytes[at] as usize]
            && let Some((taken, meaning)) = escape(&text[at..])
        {
            parts(kept..at, &text[kept..at]);
            if let Some(c) = meaning {
                parts(at..at + taken, c.encode_utf8(&mut [0; 4]));
            }
            at += taken;
            kept = at;
        } else {
            at += 1;
        }
    }
    parts(kept..length, &text[kept..]);
}

/// The length of the escape that `text` begins with, and the character that it stands for.
fn escape(text: &str) -> Option<(usize, Option<char>)> {
    let (length, meaning) = match text.as_bytes() {
        [b'%', ..] => escaped_bytes(text, "%")?,
        [b'\\', b'x', ..] => escaped_bytes(text, "\\x")?,
        [b'\\', b'u', ..] => {
            let unit = |at| Some(hex(text.get(at..at + 6)?.strip_prefix("\\u")?)? as u16);
            let c = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
            (6 * c.len_utf16(), c)
        }
        [b'\\', b'n', ..] => (2, '\n'),
        [b'\\', b'r', ..] => (2, '\r'),
        [b'\\', b't', ..] => (2, '\t'),
        [b'\\', c, ..] if c.is_ascii_punctuation() => (2, char::from(*c)),
        // `<U+202E>`, which is how our own messages show an invisible character.
        [b'<', b'U', b'+', rest @ ..] => {
            let digits = rest.iter().take(7).position(|byte| *byte == b'>')?;
            (digits + 4, char::from_u32(hex(&text[3..3 + digits])?)?)
        }
        [b'&', rest @ ..] => {
            let name = &text[1..=rest.iter().take(9).position(|byte| *byte == b';')?];
            let meaning = match name.strip_prefix('#') {
                Some(number) => char::from_u32(match number.strip_prefix(['x', 'X']) {
                    Some(digits) => hex(digits)?,
                    None => number.parse().ok()?,
                })?,
                None => ENTITIES.iter().find(|(known, _)| *known == name)?.1,
            };
            (name.len() + 2, meaning)
        }
        _ => {
            let c = text.chars().next().filter(|c| is_invisible(*c) && !c.is_whitespace())?;
            return Some((terminal_escape(text).unwrap_or(c.len_utf8()), None));
        }
    };
    Some((length, Some(meaning)))
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// One character whose UTF-8 bytes are each written as `prefix` and two hex digits.
fn escaped_bytes(text: &str, prefix: &str) -> Option<(usize, char)> {
    let (width, mut bytes) = (prefix.len() + 2, [0; 4]);
    for index in 0..4 {
        bytes[index] =
            hex(text.get(index * width..(index + 1) * width)?.strip_prefix(prefix)?)? as u8;
        if let Ok(decoded) = str::from_utf8(&bytes[..=index]) {
            return Some(((index + 1) * width, decoded.chars().next()?));
        }
    }
    None
}

/// The length of the colour code, cursor movement or choice of character set that `text` begins with.
pub fn terminal_escape(text: &str) -> Option<usize> {
    if text.starts_with("\u{1b}(B") {
        return Some(3);
    }
    let rest = text.strip_prefix("\u{1b}[").or(text.strip_prefix('\u{9b}'))?;
    let rest = rest.trim_start_matches(|c| matches!(c, '0'..='?'));
    Some(text.len() - rest.strip_prefix(|c| matches!(c, '@'..='~'))?.len())
}

/// What `Step::Squeeze` makes of each byte, or 0 if it drops it.
static SQUEEZED: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        if matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | 128..) {
            table[byte] = (byte as u8).to_ascii_lowercase();
        }
        byte += 1;
    }
    table
};

/// Gives `take` what `Step::Squeeze` makes of the text, a window at a time and with its offset, so
/// that a large text is not copied. Each window repeats the last `overlap` bytes of the one before.
pub fn squeeze_in_windows(text: &str, overlap: usize, mut take: impl FnMut(usize, &[u8])) {
    const PIECE: usize = 16 * 1024;
    let (mut window, mut offset) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let digits = dumped_bytes(line);
        for piece in digits.as_deref().unwrap_or(line).as_bytes().chunks(PIECE) {
            let (mut end, mut at, length) = (window.len(), 0, piece.len());
            window.resize(end + length, 0);
            let room = window.as_mut_slice();
            while at < length {
                room[end] = SQUEEZED[piece[at] as usize];
                end += (room[end] != 0) as usize;
                at += 1;
            }
            window.truncate(end);
            if end > PIECE + 2 * overlap {
                take(offset, &window);
                window.drain(..end - overlap);
                offset += end - overlap;
            }
        }
    }
    take(offset, &window);
}

fn squeeze(text: &str, parts: Parts) {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let (bytes, length) = (line.as_bytes(), line.len());
        if let Some(digits) = dumped_bytes(line) {
            // Replace the whole line, since its text column repeats the same bytes.
            parts(start..start + line.trim_end().len(), &digits);
        } else {
            let mut at = 0;
            while at < length {
                let word = at;
                while at < length && SQUEEZED[bytes[at] as usize] != 0 {
                    at += 1;
                }
                if word < at {
                    parts(start + word..start + at, &line[word..at]);
                }
                at += 1;
            }
        }
        start += length;
    }
}

/// The hex digits of a line of `xxd`, `hexdump -C` or `od -tx1`, without its offset and text column.
fn dumped_bytes(line: &str) -> Option<String> {
    let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (offset, rest) = (line.len() <= 100).then_some(line)?.trim().split_once(' ')?;
    let offset = offset.trim_end_matches(':');
    if !(6..=8).contains(&offset.len()) || !offset.starts_with('0') || !is_hex(offset) {
        return None;
    }
    let groups = rest.split_whitespace().take_while(|it| matches!(it.len(), 2 | 4) && is_hex(it));
    let digits: String = groups.flat_map(str::chars).take(32).collect();
    (!digits.is_empty()).then_some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_windows_hold_the_squeezed_text_and_overlap_as_asked() {
        let lines = "Tide 7, é!\n00000000: 6B65 7973  keys\n".repeat(4_000);
        let text = format!("{lines}{}", "One Long Line, ".repeat(9_000));
        let (whole, mut covered, mut windows) = (Step::Squeeze.apply(&text), 0_usize, 0);
        squeeze_in_windows(&text, 50, |offset, window| {
            assert_eq!(offset, covered.saturating_sub(50));
            (covered, windows) = (offset + window.len(), windows + 1);
            assert_eq!(window, &whole.as_bytes()[offset..covered]);
        });
        assert!(covered == whole.len() && windows > 3);
    }

    #[test]
    fn every_invisible_character_but_white_space_is_dropped() {
        let planes = ('\0'..='\u{1ffff}').chain('\u{e0000}'..='\u{e1000}');
        for c in planes.filter(|c| is_invisible(*c) && !c.is_whitespace()) {
            assert_eq!(unescaped(&format!("é{c}é")), "éé", "{c:?}");
        }
    }
}
