//! Finding configured credentials and well-known key shapes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Context, Result};

use super::plain::{self, LAYERS, Step};
use super::{forms, shapes};

/// A shorter value would match ordinary text, so it is not searched for.
pub const SHORTEST_VALUE: usize = 8;
pub const MARKER_START: &str = "[redacted:";

/// The text that replaces a secret. It names the class, and holds no part of the value.
pub fn marker(class: &str) -> String {
    format!("{MARKER_START}{class}]")
}

pub struct Hit<'a> {
    pub place: Range<usize>,
    pub class: &'a str,
    is_shape: bool,
}

/// Finds and redacts secrets. The default scanner knows only the well-known key shapes.
#[derive(Default)]
pub struct Scanner {
    exact: Option<Patterns>,
    squeezed: Option<Patterns>,
    has_number: bool,
    /// The values and their encodings after `Step::Squeeze`, to recognise the start of one.
    bare_forms: BTreeSet<String>,
}

/// Forms of the configured values, and the class of each.
struct Patterns(AhoCorasick, Vec<String>);

impl Patterns {
    fn new(parts: &[(&str, String)], forms: fn(&str) -> BTreeSet<String>) -> Result<Option<Self>> {
        let (mut patterns, mut classes) = (Vec::new(), Vec::new());
        for (class, part) in parts {
            patterns.extend(forms(part));
            classes.resize(patterns.len(), (*class).to_owned());
        }
        if patterns.is_empty() {
            return Ok(None);
        }
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(patterns)
            .context("the credentials are too long to search for")?;
        Ok(Some(Self(automaton, classes)))
    }

    /// Searches the text as `Step::Squeeze` makes it, and gives places in that.
    fn find_squeezed(&self, text: &str) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        plain::squeeze_in_windows(text, self.0.max_pattern_len(), |offset, window| {
            hits.append(&mut self.find(window, offset));
        });
        hits
    }

    fn find(&self, text: &[u8], offset: usize) -> Vec<Hit<'_>> {
        let hit = |found: aho_corasick::Match| Hit {
            place: found.span().offset(offset).range(),
            class: &self.1[found.pattern().as_usize()],
            is_shape: false,
        };
        self.0.find_iter(text).map(hit).collect()
    }
}

impl Scanner {
    /// Builds a scanner from pairs of a class and a value.
    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let parts: Vec<_> = values
            .into_iter()
            .flat_map(|(class, value)| secret_parts(value).into_iter().map(move |it| (class, it)))
            .filter(|(_, part)| part.len() >= SHORTEST_VALUE)
            .collect();
        let is_number = |text: &str| text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte));
        Ok(Self {
            exact: Patterns::new(&parts, forms::all)?,
            squeezed: Patterns::new(&parts, forms::squeezed)?,
            bare_forms: parts
                .iter()
                .flat_map(|(_, part)| forms::squeezed(part).into_iter().chain([squeeze(part)]))
                .collect(),
            has_number: parts.iter().any(|(_, part)| is_number(part)),
        })
    }

    /// Whether a configured value could stand in JSON as a number.
    pub fn has_number(&self) -> bool {
        self.has_number
    }

    /// Finds all secrets, in order. A match that lies inside a configured credential counts as that
    /// credential.
    pub fn find<'a>(&'a self, text: &str, with_shapes: bool) -> Vec<Hit<'a>> {
        if text.len() < SHORTEST_VALUE || (self.exact.is_none() && !with_shapes) {
            return Vec::new();
        }
        let mut hits = self.find_in_layers(text, with_shapes, LAYERS);
        hits.sort_by_key(|hit| (hit.place.start, Reverse(hit.place.end), hit.is_shape));
        let mut known_until = 0;
        hits.retain(|hit| {
            let is_outside = hit.place.end > known_until;
            if is_outside && !hit.is_shape {
                known_until = hit.place.end;
            }
            is_outside
        });
        hits
    }

    /// Searches the text, then unescapes it and searches again. Searching comes first, since a key
    /// may itself look like an escape.
    fn find_in_layers<'a>(&'a self, text: &str, with_shapes: bool, layers: usize) -> Vec<Hit<'a>> {
        let mut hits =
            self.exact.as_ref().map_or_else(Vec::new, |exact| exact.find(text.as_bytes(), 0));
        if with_shapes {
            let found = shapes::find(text).into_iter();
            hits.extend(found.map(|(place, class)| Hit { place, class, is_shape: true }));
        }
        let (step, mut deeper) = if layers > 0
            && let Cow::Owned(inner) = Step::Unescape.apply(text)
        {
            (Step::Unescape, self.find_in_layers(&inner, with_shapes, layers - 1))
        } else if let Some(squeezed) = &self.squeezed {
            (Step::Squeeze, squeezed.find_squeezed(text))
        } else {
            return hits;
        };
        step.trace_back(text, deeper.iter_mut().map(|hit| &mut hit.place));
        hits.append(&mut deeper);
        hits
    }

    /// The text with each secret replaced by its marker, or `None` if it held none.
    pub fn redact(
        &self,
        text: &str,
        with_shapes: bool,
        redacted: impl FnMut(&str),
    ) -> Option<String> {
        let hits = self.find(text, with_shapes);
        (!hits.is_empty()).then(|| replace(text, 0, &hits, redacted))
    }

    /// Redacts text that is shown to the user or logged.
    pub fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redact(text, true, |_| {}).map_or(Cow::Borrowed(text), Cow::Owned)
    }

    /// Like `hide`, but returns only the text from `start` on. A secret that straddles `start` is
    /// hidden too.
    pub fn hide_from(&self, text: &str, start: usize) -> String {
        self.hide_within(text, start..text.len())
    }

    /// Like `hide_from`, for a part that may have a secret across either end.
    pub fn hide_within(&self, text: &str, shown: Range<usize>) -> String {
        let mut hits = self.find(text, true);
        hits.retain(|hit| hit.place.end > shown.start && hit.place.start < shown.end);
        let start = hits.first().map_or(shown.start, |hit| hit.place.start.min(shown.start));
        let end = hits.iter().map(|hit| hit.place.end).fold(shown.end, usize::max);
        replace(&text[..end], start, &hits, |_| {})
    }

    /// Whether these lines end in the start of a key that the next lines could finish. Up to three
    /// letters are not taken for one, or most lines would be.
    pub fn may_end_in_key(&self, lines: &str) -> bool {
        let last_pem = lines.rsplit_once("-----BEGIN ").map_or("", |(_, rest)| rest);
        if last_pem.contains("PRIVATE KEY-----")
            && !last_pem.contains("-----END ")
            && last_pem.len() < 16 * 1024
        {
            return true;
        }
        let bare = if self.bare_forms.is_empty() { String::new() } else { squeeze(lines) };
        let ends_in = |part: &[u8]| bare.as_bytes().ends_with(part);
        let forms = || self.bare_forms.iter().map(String::as_bytes);
        let whole = forms().filter(|form| ends_in(form)).map(<[u8]>::len).max().unwrap_or(0);
        forms().any(|form| (4.max(whole + 1)..form.len()).any(|length| ends_in(&form[..length])))
    }
}

fn squeeze(text: &str) -> String {
    Step::Squeeze.apply(&plain::unescaped(text)).into_owned()
}

fn replace(text: &str, start: usize, hits: &[Hit], mut redacted: impl FnMut(&str)) -> String {
    let (mut clean, mut copied) = (String::with_capacity(text.len() - start), start);
    for Hit { place, class, .. } in hits {
        if place.start >= copied {
            clean.extend([&text[copied..place.start], &marker(class)]);
            redacted(class);
        }
        copied = copied.max(place.end);
    }
    clean + &text[copied..]
}

/// The value, and the parts of it that programs pass around alone.
fn secret_parts(value: &str) -> Vec<String> {
    let token = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic ")).map(str::to_owned);
    let password = url::Url::parse(value).ok().and_then(|url| {
        Some(percent_encoding::percent_decode_str(url.password()?).decode_utf8_lossy().into_owned())
    });
    // A password such as `postgres` is also a word, so it counts only where a URL has it.
    let password =
        password.map(|word| if shapes::is_mixed(&word) { word } else { format!(":{word}@") });
    [Some(value.to_owned()), token, password].into_iter().flatten().collect()
}

/// Redacts every key that has a well-known shape.
pub fn hide_shapes(text: &str) -> Cow<'_, str> {
    Scanner::default().hide(text)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};
    use proptest::prelude::*;

    use super::*;

    const SECRET: &str = "kelp/9\"Zr+demo=41";

    fn scanner(value: &str) -> Scanner {
        Scanner::new([("kelp", value)]).unwrap()
    }

    #[test]
    fn encoded_forms_are_found() {
        for form in [
            SECRET,
            r#"{"key":"kelp\/9\"Zr+demo=41"}"#,
            "https://h.test/?key=kelp%2F9%22Zr%2Bdemo%3D41&a=1",
            "kelp/9%22Zr%2bdemo%3d41",
            "6b656c702f39225a722b64656d6f3d3431",
            &STANDARD.encode(format!("bob:{SECRET}")),
        ] {
            assert!(scanner(SECRET).hide(form).contains("[redacted:kelp]"), "{form}");
        }
    }

    #[test]
    fn the_password_of_a_url_is_found_alone() {
        let scanner = scanner("postgres://demo:tide%40pool99@db.test/boats");
        assert_eq!(scanner.hide("bad password tide@pool99."), "bad password [redacted:kelp].");
        let stock = self::scanner("postgres://postgres:postgres@localhost/app");
        assert_eq!(stock.hide("postgres at u:postgres@h"), "postgres at u[redacted:kelp]h");
    }

    #[test]
    fn ordinary_text_and_short_values_are_left() {
        let text = "product 1, task-force-planning-review-notes-2031, \
            123e4567-e89b-12d3-a456-426614174000, 9fceb02d0ae598e95dc970b74767f19372d61af8";
        assert_eq!(scanner("prod").hide(text), text);
    }

    #[test]
    fn a_configured_key_keeps_its_own_class() {
        let token = format!("ghp_{}", "a1B".repeat(12));
        assert_eq!(Scanner::default().hide(&format!("({token})")), "([redacted:github-token])");
        assert_eq!(scanner(&token).hide(&format!("({token})")), "([redacted:kelp])");
    }

    #[test]
    fn a_cut_through_a_key_shows_no_part_of_it() {
        assert_eq!(scanner(SECRET).hide_from(&format!("a {SECRET} z"), 6), "[redacted:kelp] z");
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn no_secret_survives_and_nothing_else_changes(
            secret in "[!-~]{12,40}", before in "[a-z é]{0,20}", after in "[a-z é]{0,20}",
        ) {
            let hidden = scanner(&secret).hide(&format!("{before}\n{secret}\n{after}")).into_owned();
            prop_assert_eq!(hidden, format!("{before}\n[redacted:kelp]\n{after}"));
        }

        #[test]
        fn any_text_can_be_redacted(
            text in r"(%|%C3|%A9|\\|\\u00e9|\\ud83c|&|#|;|é|\x1b|\[|\n| |000000|6b|kelp/9|Zr|demo=41|\u{200b}){0,30}",
        ) {
            prop_assert!(!scanner("kelp/9éZrdemo=41").hide(&text).contains("kelp/9éZrdemo=41"));
        }

        #[test]
        fn base64_is_found_at_every_alignment(
            secret in "[!-~]{12,40}", before in "[a-z]{0,5}", after in "[a-z]{0,5}",
        ) {
            for engine in [STANDARD, URL_SAFE] {
                let encoded = engine.encode(format!("{before}{secret}{after}"));
                prop_assert!(!scanner(&secret).find(&encoded, false).is_empty());
            }
        }
    }

    #[test]
    fn a_folded_key_is_redacted_once_wherever_a_window_ends() {
        let scanner = Scanner::new([("key", "tide7demo2Qx9Lm4v")]).unwrap();
        let text = "so TIDE7 demo2\nQx9Lm4v and ".repeat(5_000);
        assert!(scanner.hide(&text) == "so [redacted:key] and ".repeat(5_000));
    }
}
