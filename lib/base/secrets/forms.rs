//! The encodings in which a secret may appear: JSON, hex, percent and base64.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::plain::{self, Step};
use super::shapes;
use crate::base::{digest, json};

/// What the common encoders leave unescaped beside letters and digits: RFC 3986, JavaScript's
/// two functions, Python's `quote`, and HTML forms.
const LEFT_BY_PERCENT_ENCODERS: &[&str] =
    &["", "-_.~", "-_.!~*'()", "-_.!~*'();/?:@&=+$,#", "-_.~/", "-_.*"];

pub fn all(value: &str) -> BTreeSet<String> {
    let mut forms = BTreeSet::from([value.to_owned()]);

    let quoted = json::quote(value);
    let escaped = &quoted[1..quoted.len() - 1];
    forms.extend([escaped.to_owned(), escaped.replace('/', "\\/")]);

    let hex = digest::hex(value.as_bytes());
    forms.extend([hex.to_uppercase(), hex]);

    for upper in [true, false] {
        forms.insert(percent(value, upper, |_| false));
        for left in LEFT_BY_PERCENT_ENCODERS {
            let encoded = percent(value, upper, |b| {
                b.is_ascii_alphanumeric() || left.as_bytes().contains(&b)
            });
            forms.extend([encoded.replace("%20", "+"), encoded]);
        }
    }

    for encoded in base64(value) {
        forms.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
    }
    forms
}

/// The forms to search for after `Step::Squeeze` has removed separators and case. Forms that
/// ordinary words could match, as "change me" matches `changeme`, are left out.
pub fn squeezed(value: &str) -> BTreeSet<String> {
    let squeeze = |form: &str| Step::Squeeze.apply(&plain::unescaped(form)).into_owned();
    let listed: String = value.bytes().map(|byte| format!("0x{byte:02x}")).collect();
    let encoded = base64(value).chain([digest::hex(value.as_bytes()), listed]);
    let is_distinct = |bare: &String| bare.len() >= if shapes::is_mixed(bare) { 12 } else { 24 };
    let encoded = encoded.map(|form| squeeze(&form)).filter(|form| form.len() >= 9);
    encoded.chain(Some(squeeze(value)).filter(is_distinct)).collect()
}

fn base64(value: &str) -> impl Iterator<Item = String> {
    (0..3).flat_map(|offset| <[String; 2]>::from(base64_at(value, offset)))
}

fn percent(value: &str, upper: bool, is_left: impl Fn(u8) -> bool) -> String {
    value
        .bytes()
        .map(|byte| match byte {
            _ if is_left(byte) => char::from(byte).to_string(),
            _ if upper => format!("%{byte:02X}"),
            _ => format!("%{byte:02x}"),
        })
        .collect()
}

/// Encodes a value that starts `offset` bytes into a base64 group, without the characters that
/// depend on earlier bytes. Returns two forms: at the end of the data, and with more data after it.
fn base64_at(value: &str, offset: usize) -> (String, String) {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    let (first, last) = ((offset * 8).div_ceil(6), (offset + value.len()) * 8 / 6);
    (encoded[first..].to_owned(), encoded[first..last].to_owned())
}
