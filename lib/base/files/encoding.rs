//! Text as editors save it: UTF-8 or UTF-16, with or without a byte-order mark, in any line ending.

use anyhow::{Context, Result, anyhow};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Decodes UTF-8, or the UTF-16 that PowerShell and Notepad write, and removes any byte-order mark.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    bytes.drain(..mark);
    if encoding != UTF_8 {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        return text.map(String::from).context("damaged UTF-16; save the file as UTF-8");
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid).count();
        anyhow!("line {line} is not UTF-8; save the file as UTF-8")
    })
}

/// `text` in the encoding of `original`, with a byte-order mark if that has one.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let Some((encoding, mark)) = Encoding::for_bom(original) else { return text.into() };
    let mut bytes = original[..mark].to_vec();
    // encoding_rs has no encoder for UTF-16.
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.bytes());
    }
    bytes
}

/// How the first line of `text` ends.
pub fn line_ending(text: &str) -> &'static str {
    match memchr::memchr2(b'\r', b'\n', text.as_bytes()).map(|at| &text.as_bytes()[at..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}

/// Turns lines that end in a carriage return alone, which TOML refuses, into ordinary ones.
pub(super) fn with_line_feeds(text: String) -> String {
    if line_ending(&text) == "\r" { normalize_line_endings(&text) } else { text }
}

/// Turns every CRLF and bare carriage return into a line feed.
pub fn normalize_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_utf16_decode_to_the_same_text_and_back() {
        for bytes in [&b"a"[..], b"\xef\xbb\xbfa", b"\xff\xfea\0", b"\xfe\xff\0a"] {
            assert_eq!(decode(bytes.to_vec()).unwrap(), "a");
            assert_eq!(encode_like(bytes, "a"), bytes);
        }
        let error = decode(b"a\ncaf\xe9".to_vec()).unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not UTF-8; save the file as UTF-8");
        assert!(decode(b"\xff\xfea\0b".to_vec()).is_err());
    }
}
