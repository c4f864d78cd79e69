//! Keys that can be told by their shape alone.
//!
//! Every shape is anchored by an issuer's prefix at the start of a word. There is no test of
//! entropy, which would hit hashes, ids and images.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits.
    Plain(usize),
    /// At least this many letters, digits, `-` and `_`.
    UrlSafe(usize),
    /// Exactly this many capitals and digits.
    Capitals(usize),
    /// The rest of a JSON web token.
    WebToken,
    /// The rest of a PEM private key.
    Pem,
}

const SHAPES: &[(&str, &[&str], Body)] = &[
    ("anthropic-key", &["sk-ant-"], Body::UrlSafe(32)),
    ("aws-access-key", &["AKIA", "ASIA"], Body::Capitals(16)),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Body::Plain(36)),
    ("github-token", &["github_pat_"], Body::UrlSafe(40)),
    ("gitlab-token", &["glpat-"], Body::UrlSafe(20)),
    ("google-key", &["AIza"], Body::UrlSafe(35)),
    ("huggingface-token", &["hf_"], Body::Plain(34)),
    ("jwt", &["eyJ"], Body::WebToken),
    ("linear-key", &["lin_api_"], Body::Plain(40)),
    ("notion-key", &["ntn_"], Body::Plain(40)),
    ("npm-token", &["npm_"], Body::Plain(36)),
    ("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-"], Body::UrlSafe(32)),
    ("openai-key", &["sk-"], Body::Plain(32)),
    ("private-key", &["-----BEGIN "], Body::Pem),
    ("pypi-token", &["pypi-AgE"], Body::UrlSafe(50)),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], Body::UrlSafe(20)),
    ("stripe-key", &["sk_live_", "rk_live_", "sk_test_"], Body::Plain(20)),
    ("tavily-key", &["tvly-"], Body::UrlSafe(24)),
];

/// The length of the shortest key of any shape.
const SHORTEST: usize = 20;

/// The automaton, and the class and body that go with each of its patterns.
static PREFIXES: LazyLock<(AhoCorasick, Vec<(&str, Body)>)> = LazyLock::new(|| {
    let (prefixes, shapes): (Vec<&str>, _) = SHAPES
        .iter()
        .flat_map(|(class, prefixes, body)| {
            prefixes.iter().map(|prefix| (*prefix, (*class, *body)))
        })
        .unzip();
    let automaton = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(prefixes)
        .expect("a few short prefixes always fit");
    (automaton, shapes)
});

/// Builds the automaton ahead of time, so that the first search is not slow.
pub fn prepare() {
    LazyLock::force(&PREFIXES);
}

/// The place and class of each key in `text`, in order and without overlap.
pub fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut keys = Vec::new();
    if text.len() < SHORTEST {
        return keys;
    }
    let (automaton, shapes) = &*PREFIXES;
    let mut examined = 0;
    for prefix in automaton.find_iter(text) {
        let (class, body) = shapes[prefix.pattern().as_usize()];
        if prefix.start() < examined || !starts_word(&text.as_bytes()[..prefix.start()]) {
            continue;
        }
        let (length, is_key) = body.measure(&text[prefix.end()..]);
        if is_key {
            keys.push((prefix.start()..prefix.end() + length, class));
        }
        // Skipping a long failed body keeps the search linear.
        if is_key || length > 256 {
            examined = prefix.end() + length;
        }
    }
    if keys.first().is_some_and(|(place, _)| place.len() < text.len()) && is_encoded_data(text) {
        keys.clear();
    }
    keys
}

/// Whether the text looks like bulk base64, such as an image, which can hold a short prefix by
/// chance.
fn is_encoded_data(text: &str) -> bool {
    let in_url = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let data = in_url.filter(|(kind, _)| kind.len() < 40).map_or(text, |(_, data)| data);
    data.trim_end_matches('=').bytes().all(|b| b.is_ascii_alphanumeric() || b"+/".contains(&b))
}

fn starts_word(before: &[u8]) -> bool {
    match before {
        // The end of an escape, in JSON that is itself inside a string, or in a URL.
        [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        // The end of a colour code.
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

fn is_url_safe(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(byte)
}

impl Body {
    /// How much of `rest` could be this body, and whether it is one.
    fn measure(self, rest: &str) -> (usize, bool) {
        let run = |fits: fn(&u8) -> bool| &rest[..rest.bytes().take_while(fits).count()];
        let at_least = |body: &str, least| (body.len(), body.len() >= least && is_mixed(body));
        match self {
            Self::Plain(least) => at_least(run(u8::is_ascii_alphanumeric), least),
            Self::UrlSafe(least) => at_least(run(is_url_safe), least),
            Self::Capitals(length) => {
                let body = run(u8::is_ascii_alphanumeric);
                let is_capital = |b: u8| b.is_ascii_uppercase() || b.is_ascii_digit();
                (body.len(), body.len() == length && body.bytes().all(is_capital))
            }
            Self::WebToken => {
                let token = run(|b| is_url_safe(b) || *b == b'.').trim_end_matches('.');
                let parts: Vec<_> = token.splitn(3, '.').collect();
                let is_token = matches!(parts[..], [head, claims, signature]
                    if head.len() >= 10 && claims.starts_with("eyJ") && signature.len() >= 16);
                (token.len(), is_token)
            }
            Self::Pem => measure_pem(rest).map_or((0, false), |length| (length, true)),
        }
    }
}

/// Whether the text has digits or both cases, unlike words and placeholders such as `xxxxxxxx`.
pub(super) fn is_mixed(body: &str) -> bool {
    let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    kinds.iter().filter(|is_kind| body.bytes().any(|b| is_kind(&b))).count() >= 2
}

fn measure_pem(rest: &str) -> Option<usize> {
    let label = rest.bytes().take(40).take_while(|b| b.is_ascii_uppercase() || *b == b' ').count();
    let body =
        rest[label..].strip_prefix("-----").filter(|_| rest[..label].contains("PRIVATE KEY"))?;
    let is_base64 = |b: &u8| b.is_ascii_alphanumeric() || b"+/=".contains(b);
    let window = &body.as_bytes()[..body.len().min(16 * 1024)];
    // A program that only names the header line has no key material after it.
    let start = &window[..window.len().min(256)];
    start.split(|b| !is_base64(b)).find(|line| line.len() >= 40)?;
    let footer = format!("-----END {}-----", &rest[..label]);
    let length = match memchr::memmem::find(window, footer.as_bytes()) {
        Some(at) => at + footer.len(),
        None => window.iter().take_while(|b| is_base64(b) || b"\r\n\\".contains(b)).count(),
    };
    Some(label + 5 + length)
}
