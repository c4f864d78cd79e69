//! The named values of a query, of a form, and at the top of a JSON object.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::base::input_limits::KIB;
use crate::base::json::{self, Object};
use crate::enforce::egress::http::{Framing, Request};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const BODY_BYTES: u64 = 256 * KIB as u64;

pub fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Clone, Copy)]
pub enum Fields<'a> {
    /// As in `a=1&b=2`.
    Pairs(&'a str),
    Json(&'a str),
}

impl<'a> Fields<'a> {
    /// Whether a request's body may have fields, and can be read before its head is sent.
    pub fn may_follow(request: &Request, framing: Framing) -> bool {
        matches!(framing, Framing::Length(1..=BODY_BYTES))
            && request.headers.values("expect").next().is_none()
            && Self::of_type(request, "").is_some()
    }

    pub fn of_body(request: &'a Request) -> Option<Self> {
        Self::of_type(request, str::from_utf8(&request.body).ok()?)
    }

    fn of_type(request: &Request, body: &'a str) -> Option<Self> {
        let [stated] = &request.headers.words("content-type")[..] else { return None };
        // Some hosts read JSON whatever the type says, so a form must not pass for anything else.
        let is_encoded =
            |byte: u8| byte.is_ascii_alphanumeric() || b"%&=+-_.~*!'()".contains(&byte);
        match stated.split(';').next()?.trim() {
            "application/json" => Some(Self::Json(body)),
            "application/x-www-form-urlencoded" if body.bytes().all(is_encoded) => {
                Some(Self::Pairs(body))
            }
            _ => None,
        }
    }

    pub fn names(self) -> Vec<String> {
        match self {
            Self::Pairs(text) => {
                let names = text.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
                names.map(|name| percent_decode_str(name).decode_utf8_lossy().into()).collect()
            }
            Self::Json(text) => Object::parse(text)
                .unwrap_or_default()
                .fields()
                .map(|(name, _)| name.into())
                .collect(),
        }
    }

    /// The text with a new value for the field `name`, if `change` gives one. The rest stays as it is.
    pub fn with(self, name: &str, change: impl Fn(&str) -> Option<String>) -> Option<String> {
        match self {
            Self::Pairs(text) => {
                let changed = |pair: &str| {
                    let (written, value) = pair.split_once('=')?;
                    let value = percent_decode_str(value).decode_utf8().ok()?;
                    let is_named = percent_decode_str(written).eq(name.bytes());
                    let new = is_named.then(|| change(&value))??;
                    Some(format!("{written}={}", percent_encoded(&new)))
                };
                let pairs = text.split('&').map(|it| changed(it).unwrap_or_else(|| it.to_owned()));
                Some(pairs.collect::<Vec<_>>().join("&")).filter(|new| new != text)
            }
            Self::Json(text) => {
                let old = Object::parse(text).ok()?.get(name)?;
                let new = json::quote(&change(&json::string(old)?)?);
                let start = old.as_ptr().addr() - text.as_ptr().addr();
                Some([&text[..start], &new, &text[start + old.len()..]].concat())
            }
        }
    }
}
