//! AWS Signature Version 4, in the `Authorization` header.
//!
//! The secret key is never sent, so there is nothing to swap. The proxy checks that a request was
//! signed with the stand-in, and signs the same request with the key.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ring::hmac;
use sha2::{Digest, Sha256};

use crate::enforce::egress::http::Request;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a signature covers, beside the request's head.
pub struct Recipe {
    /// The body's hash, or a word such as `UNSIGNED-PAYLOAD`.
    payload: String,
    /// S3 signs a path as it is sent. Other services normalise it, and encode it once more.
    normalises: bool,
}

/// The fields of the header.
struct Authorization<'a> {
    credential: &'a str,
    headers: Vec<&'a str>,
    signature: &'a str,
}

pub fn is_signed(request: &Request) -> bool {
    Authorization::of(request).is_some()
}

/// Whether the signature covers a hash of the body that no header states.
pub fn needs_body(request: &Request) -> bool {
    is_signed(request) && stated_payload(request).is_none()
}

impl Recipe {
    /// How the request was signed, if that was with `secret`.
    pub fn of(request: &Request, body: &[u8], secret: &str) -> Option<Self> {
        let given = Authorization::of(request)?;
        let payload = stated_payload(request).map_or_else(|| sha256(body), str::to_owned);
        // Each chunk of such a body has a signature of its own, which is not made anew.
        if payload.starts_with("STREAMING-AWS4") {
            return None;
        }
        let recipes = [true, false].map(|normalises| Self { payload: payload.clone(), normalises });
        let mut recipes = recipes.into_iter();
        recipes.find(|it| it.signature(request, &given, secret).as_deref() == Some(given.signature))
    }

    /// Signs the request as it is now, and gives the new signature and the old one.
    pub fn sign(&self, request: &mut Request, secret: &str) -> Option<(String, String)> {
        let mut given = Authorization::of(request)?;
        given.headers.retain(|name| request.headers.values(name).next().is_some());
        let (new, old) = (self.signature(request, &given, secret)?, given.signature.to_owned());
        let (credential, headers) = (given.credential, given.headers.join(";"));
        let header = format!(
            "{ALGORITHM} Credential={credential}, SignedHeaders={headers}, Signature={new}"
        );
        request.headers.set("Authorization", header);
        Some((new, old))
    }

    fn signature(&self, request: &Request, given: &Authorization, secret: &str) -> Option<String> {
        let (_, scope) = given.credential.split_once('/')?;
        let time = text_of(request, "x-amz-date").or_else(|| text_of(request, "date"))?;
        let digest = sha256(self.canonical(request, &given.headers).as_bytes());
        let text = format!("{ALGORITHM}\n{time}\n{scope}\n{digest}");
        let mac = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        let key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), mac);
        Some(hex::encode(mac(key, &text)))
    }

    fn canonical(&self, request: &Request, signed: &[&str]) -> String {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let path = if self.normalises { normalised(path) } else { path.to_owned() };
        let recoded = |text| encoded(&percent_decode_str(text).collect::<Vec<_>>());
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut pairs: Vec<_> =
            pairs.map(|(name, value)| [recoded(name), recoded(value)]).collect();
        pairs.sort();
        let query = pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&");

        let trimmed = |value: &[u8]| {
            String::from_utf8_lossy(value).split_ascii_whitespace().collect::<Vec<_>>().join(" ")
        };
        let line = |name: &&str| {
            let values: Vec<_> = request.headers.values(name).map(trimmed).collect();
            format!("{name}:{}\n", values.join(","))
        };
        let headers: String = signed.iter().map(line).collect();
        [&request.method, &path, &query, &headers, &signed.join(";"), &self.payload]
            .map(String::as_str)
            .join("\n")
    }
}

impl<'a> Authorization<'a> {
    /// `None` unless the signature covers `Host`, and has a whole scope. A server could otherwise
    /// get one that is good elsewhere, or a key from which others can be made.
    fn of(request: &'a Request) -> Option<Self> {
        let fields = text_of(request, "authorization")?.strip_prefix(ALGORITHM)?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let (credential, signature) = (field("Credential=")?, field("Signature=")?);
        let headers: Vec<_> = field("SignedHeaders=")?.split(';').collect();
        let is_whole =
            matches!(credential.split('/').collect::<Vec<_>>()[..], [_, _, _, _, "aws4_request"]);
        (is_whole && headers.contains(&"host") && headers.is_sorted_by(|a, b| a < b))
            .then_some(Self { credential, headers, signature })
    }
}

fn stated_payload(request: &Request) -> Option<&str> {
    text_of(request, "x-amz-content-sha256")
}

fn text_of<'a>(request: &'a Request, header: &'a str) -> Option<&'a str> {
    str::from_utf8(request.headers.values(header).next()?).ok()
}

fn normalised(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(encoded(segment.as_bytes())),
        }
    }
    let end = if path.ends_with('/') && !segments.is_empty() { "/" } else { "" };
    format!("/{}{end}", segments.join("/"))
}

fn encoded(bytes: &[u8]) -> String {
    percent_encode(bytes, RESERVED).to_string()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::enforce::egress::http::Headers;

    const SECRET: &str = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";

    fn parse(text: &str) -> (Request, &str) {
        let (head, body) = text.split_once("\n\n").unwrap();
        let mut lines = head.lines();
        let (method, target) = lines.next().unwrap().split_once(' ').unwrap();
        let headers = lines.map(|line| line.split_once(':').unwrap());
        let headers = Headers(headers.map(|(name, value)| (name.into(), value.into())).collect());
        let target = target.trim_end_matches(" HTTP/1.1").to_owned();
        (Request { method: method.into(), target, is_old: false, headers, body: vec![] }, body)
    }

    #[test]
    fn a_request_signed_with_a_stand_in_gets_the_signature_that_aws_publishes() {
        let vectors: Vec<_> = include_str!("sigv4_vectors.txt").split("\n=== ").skip(1).collect();
        assert!(vectors.len() > 30);
        for vector in vectors {
            let (name, text) = vector.split_once('\n').unwrap();
            let (published, body) = parse(text);
            let (mut request, body) = (published.clone(), body.trim_end().as_bytes());
            Recipe::of(&request, body, SECRET).expect(name).sign(&mut request, "stand-in").unwrap();
            assert!(Recipe::of(&request, body, SECRET).is_none(), "{name}");
            Recipe::of(&request, body, "stand-in").unwrap().sign(&mut request, SECRET).unwrap();
            assert_eq!(request, published, "{name}");
        }
    }
}
