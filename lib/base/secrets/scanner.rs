//! Finding configured credentials and well-known key shapes.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Context, Result};

use super::{forms, shapes};

/// A shorter value would match ordinary text, so it is not searched for.
pub const SHORTEST_VALUE: usize = 8;
pub const MARKER_START: &str = "[redacted:";

/// It holds no part of the value.
pub fn marker(class: &str) -> String {
    format!("{MARKER_START}{class}]")
}

pub struct Hit<'a> {
    pub place: Range<usize>,
    pub class: &'a str,
}

/// By default it knows only the shapes.
#[derive(Default)]
pub struct Scanner {
    /// Every form of every value, and the class of each.
    known: Option<(AhoCorasick, Vec<String>)>,
}

impl Scanner {
    /// From pairs of a class and a value.
    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut patterns, mut classes) = (Vec::new(), Vec::new());
        for (class, value) in values {
            for part in secret_parts(value).iter().filter(|part| part.len() >= SHORTEST_VALUE) {
                patterns.extend(forms::all(part));
                classes.resize(patterns.len(), class.to_owned());
            }
        }
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(patterns)
            .context("the credentials are too long to search for")?;
        Ok(Self { known: Some((automaton, classes)) })
    }

    /// By place. A shape that lies within a configured credential is that credential.
    pub fn find<'a>(&'a self, text: &str, with_shapes: bool) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        if let Some((automaton, classes)) = &self.known {
            let found = automaton.find_iter(text);
            hits.extend(
                found.map(|hit| Hit {
                    place: hit.range(),
                    class: &classes[hit.pattern().as_usize()],
                }),
            );
        }
        if with_shapes {
            let known = hits.len();
            for (place, class) in shapes::find(text) {
                let before = hits[..known].partition_point(|hit| hit.place.start <= place.start);
                if before == 0 || hits[before - 1].place.end < place.end {
                    hits.push(Hit { place, class });
                }
            }
            hits.sort_by_key(|hit| hit.place.start);
        }
        hits
    }

    /// The text with each secret replaced by its marker, or `None` if it held none.
    pub fn redact(
        &self,
        text: &str,
        with_shapes: bool,
        mut redacted: impl FnMut(&str),
    ) -> Option<String> {
        let hits = self.find(text, with_shapes);
        hits.first()?;
        let (mut clean, mut copied) = (String::with_capacity(text.len()), 0);
        for Hit { place, class } in hits {
            if place.start >= copied {
                clean.extend([&text[copied..place.start], &marker(class)]);
                redacted(class);
            }
            copied = copied.max(place.end);
        }
        clean.push_str(&text[copied..]);
        Some(clean)
    }

    /// For text that goes to the person or the log.
    pub fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redact(text, true, |_| {}).map_or(Cow::Borrowed(text), Cow::Owned)
    }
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
        fn base64_is_found_at_every_alignment(
            secret in "[!-~]{12,40}", before in "[a-z]{0,5}", after in "[a-z]{0,5}",
        ) {
            for engine in [STANDARD, URL_SAFE] {
                let encoded = engine.encode(format!("{before}{secret}{after}"));
                prop_assert!(!scanner(&secret).find(&encoded, false).is_empty());
            }
        }
    }
}
