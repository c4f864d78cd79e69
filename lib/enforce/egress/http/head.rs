//! The first line and the headers of requests and replies.

use std::io::{BufRead, ErrorKind};

use httparse::Status;

use super::body::Framing;
use super::rejection::Rejection;
use crate::base::input_limits::{KIB, describe_bytes};
use crate::enforce::egress::stream::Reader;

const HEAD_BYTES: usize = 64 * KIB;
const HEADERS: usize = 256;
const METHOD_BYTES: usize = 24;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(pub Vec<(String, Vec<u8>)>);

impl Headers {
    fn of(parsed: &[httparse::Header]) -> Self {
        Self(parsed.iter().map(|header| (header.name.to_owned(), header.value.to_vec())).collect())
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(|(n, _)| n.eq_ignore_ascii_case(name)).map(|(_, value)| &value[..])
    }

    /// The items of a comma-separated header, in lower case.
    pub fn words(&self, name: &str) -> Vec<String> {
        let items = self.values(name).flat_map(|value| value.split(|byte| *byte == b','));
        items.map(|item| String::from_utf8_lossy(item.trim_ascii()).to_ascii_lowercase()).collect()
    }

    pub fn lists(&self, name: &str, word: &str) -> bool {
        self.words(name).iter().any(|listed| listed == word)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(n, _)| !n.eq_ignore_ascii_case(name));
    }

    /// Replaces all headers of that name with one, at the position of the first.
    pub fn set(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        let place = self.0.iter().position(|(n, _)| n.eq_ignore_ascii_case(name));
        self.remove(name);
        self.0.insert(place.unwrap_or(self.0.len()), (name.to_owned(), value.into()));
    }

    /// Removes what was meant for this hop alone.
    pub fn remove_hop_by_hop(&mut self) {
        let named = self.words("connection");
        let always = ["connection", "keep-alive", "te", "trailer", "upgrade"];
        self.0.retain(|(name, _)| {
            let name = name.to_ascii_lowercase();
            !name.starts_with("proxy-") && !always.contains(&&*name) && !named.contains(&name)
        });
    }

    /// How the body is delimited, if the headers say. Anything open to two readings is an error.
    pub fn framing(&self) -> Result<Option<Framing>, &'static str> {
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        match (&self.words("transfer-encoding")[..], &self.words("content-length")[..]) {
            ([], []) => Ok(None),
            ([coding], []) if coding == "chunked" => Ok(Some(Framing::Chunked)),
            (_, []) => Err("the only Transfer-Encoding is chunked"),
            ([], [length, others @ ..]) => match length.parse() {
                Ok(bytes) if is_number(length) && others.iter().all(|other| other == length) => {
                    Ok(Some(Framing::Length(bytes)))
                }
                _ => Err("Content-Length is not one number"),
            },
            _ => Err("there is both a Content-Length and a Transfer-Encoding"),
        }
    }

    pub fn set_framing(&mut self, framing: Framing) {
        match framing {
            Framing::Length(bytes) => self.set("Content-Length", bytes.to_string()),
            _ => self.remove("content-length"),
        }
        match framing {
            Framing::Chunked => self.set("Transfer-Encoding", "chunked"),
            _ => self.remove("transfer-encoding"),
        }
    }

    fn after(&self, first_line: String) -> Vec<u8> {
        let mut head = first_line.into_bytes();
        for (name, value) in &self.0 {
            head.extend([b"\r\n", name.as_bytes(), b": ", value].concat());
        }
        head.extend(b"\r\n\r\n");
        head
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// HTTP/1.0, which has no chunks.
    pub is_old: bool,
    pub headers: Headers,
    /// The body, if it has been read so that a key can be put in one of its fields.
    pub body: Vec<u8>,
}

impl Request {
    /// `None` if the stream ends first.
    pub fn read(from: &mut Reader) -> Result<Option<Self>, Rejection> {
        read_head(from, Self::parse)
    }

    /// The request and its length, or `None` if it is not all there.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, httparse::Error> {
        let mut headers = [const { std::mem::MaybeUninit::uninit() }; HEADERS];
        let mut parsed = httparse::Request::new(&mut []);
        let Status::Complete(length) = parsed.parse_with_uninit_headers(bytes, &mut headers)?
        else {
            return Ok(None);
        };
        let method = parsed.method.filter(|method| method.len() <= METHOD_BYTES);
        let request = Self {
            method: method.ok_or(httparse::Error::Token)?.to_owned(),
            target: parsed.path.unwrap_or_default().to_owned(),
            is_old: parsed.version == Some(0),
            headers: Headers::of(parsed.headers),
            body: Vec::new(),
        };
        Ok(Some((request, length)))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.headers.after(format!("{} {} HTTP/1.1", self.method, self.target))
    }
}

pub struct Response {
    pub status: u16,
    pub phrase: String,
    pub is_old: bool,
    pub headers: Headers,
}

impl Response {
    /// `None` if the stream ends first.
    pub fn read(from: &mut Reader) -> Result<Option<Self>, Rejection> {
        read_head(from, |bytes| {
            let mut headers = [httparse::EMPTY_HEADER; HEADERS];
            let mut parsed = httparse::Response::new(&mut headers);
            let Status::Complete(length) = parsed.parse(bytes)? else { return Ok(None) };
            let response = Self {
                status: parsed.code.unwrap_or_default(),
                phrase: parsed.reason.unwrap_or_default().to_owned(),
                is_old: parsed.version == Some(0),
                headers: Headers::of(parsed.headers),
            };
            Ok(Some((response, length)))
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.headers.after(format!("HTTP/1.1 {:03} {}", self.status, self.phrase))
    }
}

fn read_head<T>(
    from: &mut Reader,
    parse: impl Fn(&[u8]) -> Result<Option<(T, usize)>, httparse::Error>,
) -> Result<Option<T>, Rejection> {
    let too_large = || {
        let bytes = describe_bytes(HEAD_BYTES);
        Rejection::new(431, format!("the head is over the limit of {bytes} or {HEADERS} headers"))
    };
    loop {
        let ahead = from.ahead();
        match parse(&ahead[..ahead.len().min(HEAD_BYTES)]) {
            Ok(Some((head, length))) => {
                from.consume(length);
                return Ok(Some(head));
            }
            Ok(None) if ahead.len() < HEAD_BYTES => {}
            Ok(None) | Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
            Err(error) => return Err(Rejection::new(400, format!("it is not HTTP/1.1: {error}"))),
        }
        match from.look_further() {
            Ok(true) => {}
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                return Err(Rejection::new(408, "the request came too slowly"));
            }
            _ if from.ahead().trim_ascii().is_empty() => return Ok(None),
            _ => return Err(Rejection::malformed("the head ends early")),
        }
    }
}
