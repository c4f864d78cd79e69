//! A host's reply on its way to the client, with any key in it swapped back.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::connection_thread;
use super::http::{Body, Framing, Headers, Rejection, Request, Response, Target, copy_body};
use super::proxy::{Origin, Proxy};
use super::range::WantedRange;
use super::stand_in::Swaps;
use super::stream::{Reader, Stream};

/// What must be known of a request to relay its reply.
pub struct Reply {
    is_to_head: bool,
    client_is_old: bool,
    client_stays: bool,
    /// The connection to the host has carried a request before.
    is_reused: bool,
    pub upgrade: Option<String>,
    pub swaps: Option<Swaps>,
    /// The range that the client asked for, and that the host was not asked for.
    pub range: Option<WantedRange>,
}

pub enum Afterwards {
    Reuse(Origin),
    Switch(Switched),
    Close,
}

enum Failure {
    /// Nothing has been sent yet, so the client can be told.
    Unusable(String),
    Broken,
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Broken
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Untouched,
    Gzip,
    Deflate,
}

impl Reply {
    pub fn to(request: &Request, is_reused: bool) -> Self {
        let closes = |name| request.headers.lists(name, "close");
        Self {
            is_to_head: request.method == "HEAD",
            client_is_old: request.is_old,
            client_stays: !request.is_old && !closes("connection") && !closes("proxy-connection"),
            is_reused,
            upgrade: None,
            swaps: None,
            range: None,
        }
    }

    pub fn relay(self, origin: Origin, client: &Stream, proxy: &Proxy) -> Afterwards {
        let Target { host, port, .. } = origin.target.clone();
        let stream = Arc::clone(&origin.reader.stream);
        let afterwards = self.relay_all(origin, client, proxy).unwrap_or_else(|failure| {
            if let Failure::Unusable(cause) = failure {
                let reason = format!("the reply of {host} port {port} is unusable: {cause}");
                proxy.report.notice(reason.clone());
                let _ = client.send(&Rejection::new(502, reason).to_bytes());
            }
            Afterwards::Close
        });
        if matches!(afterwards, Afterwards::Close) {
            stream.hang_up();
            client.finish_writing();
        }
        afterwards
    }

    fn relay_all(
        self,
        mut origin: Origin,
        client: &Stream,
        proxy: &Proxy,
    ) -> Result<Afterwards, Failure> {
        loop {
            let mut response = match Response::read(&mut origin.reader) {
                Ok(Some(response)) => response,
                // The host closed an idle connection just as it was used. Clients retry on that.
                Ok(None) if self.is_reused => return Err(Failure::Broken),
                Ok(None) => return Err(Failure::Unusable("there is none".to_owned())),
                Err(rejection) => return Err(Failure::Unusable(rejection.reason)),
            };
            if let (401 | 403, Some(keys), Some(_)) = (response.status, &proxy.keys, &self.swaps) {
                keys.note_denial(response.status, &origin.target.host, &proxy.report);
            }
            match response.status {
                101 if self.upgrade.is_some() => {
                    self.send_head(&response, client)?;
                    return Ok(Afterwards::Switch(Switched { origin, swaps: self.swaps }));
                }
                101 => return Err(Failure::Unusable("it switches protocols unasked".to_owned())),
                100..200 if self.client_is_old => {}
                100..200 => self.send_head(&response, client)?,
                _ => {
                    let stays = self.relay_final(&mut response, &mut origin.reader, client)?;
                    return Ok(if stays { Afterwards::Reuse(origin) } else { Afterwards::Close });
                }
            }
        }
    }

    /// Tells whether both connections can go on.
    fn relay_final(
        &self,
        response: &mut Response,
        origin: &mut Reader,
        client: &Stream,
    ) -> Result<bool, Failure> {
        let headers = &mut response.headers;
        let has_body = !self.is_to_head && !matches!(response.status, 204 | 304);
        let incoming = match has_body {
            true => headers.framing().map_err(|cause| Failure::Unusable(cause.to_owned()))?,
            false => Some(Framing::Length(0)),
        }
        .unwrap_or(Framing::UntilClose);
        let coding = match self.swaps.is_some() && incoming != Framing::Length(0) {
            true => take_coding(headers)?,
            false => Coding::Untouched,
        };
        if let (Some(wanted), Some(swaps), Framing::Length(length @ 1..), Coding::Untouched) =
            (self.range, &self.swaps, incoming, coding)
            && let Some(range) = wanted.cut(response, length)
        {
            let outgoing = Framing::Length(range.end - range.start);
            response.headers.remove_hop_by_hop();
            response.headers.set_framing(outgoing);
            response.headers.set("Connection", "close");
            self.send_head(response, client)?;
            // Keys are swapped before the body is cut, so none is missed at an edge.
            let mut body = swaps.over(Body::new(origin, incoming));
            io::copy(&mut body.by_ref().take(range.start), &mut io::sink())?;
            copy_body(body.take(range.end - range.start), client, outgoing)?;
            return Ok(false);
        }
        let headers = &mut response.headers;
        let outgoing = match incoming {
            Framing::Length(_) | Framing::UntilClose if coding == Coding::Untouched => incoming,
            _ if self.client_is_old => Framing::UntilClose,
            _ => Framing::Chunked,
        };
        let host_stays = !response.is_old && !headers.lists("connection", "close");
        let stays = self.client_stays && host_stays && incoming != Framing::UntilClose;

        headers.remove_hop_by_hop();
        if has_body {
            headers.set_framing(outgoing);
        }
        if !stays {
            headers.set("Connection", "close");
        }
        self.send_head(response, client)?;

        let mut body = Body::new(origin, incoming);
        match &self.swaps {
            Some(swaps) => copy_body(swaps.over(decoded(&mut body, coding)?), client, outgoing)?,
            None => copy_body(&mut body, client, outgoing)?,
        }
        // A decoder stops at the end of its own data, before the last chunk.
        io::copy(&mut body, &mut io::sink())?;
        Ok(stays)
    }

    fn send_head(&self, response: &Response, client: &Stream) -> io::Result<()> {
        let mut head = response.to_bytes();
        self.swaps.as_ref().inspect(|swaps| swaps.apply(&mut head));
        client.send(&head)
    }
}

/// Removes `Content-Encoding`. A body that cannot be searched for keys is not passed on.
fn take_coding(headers: &mut Headers) -> Result<Coding, Failure> {
    let mut codings = headers.words("content-encoding");
    codings.retain(|coding| !matches!(&**coding, "" | "identity"));
    headers.remove("content-encoding");
    match &*codings.join(",") {
        "" => Ok(Coding::Untouched),
        "gzip" | "x-gzip" => Ok(Coding::Gzip),
        "deflate" => Ok(Coding::Deflate),
        _ => Err(Failure::Unusable(
            "it has an encoding that was not asked for and cannot be searched for the key; \
             stand_in = false passes it on"
                .to_owned(),
        )),
    }
}

fn decoded<'a>(body: impl Read + 'a, coding: Coding) -> io::Result<Box<dyn Read + 'a>> {
    if coding == Coding::Untouched {
        return Ok(Box::new(body));
    }
    let mut body = BufReader::new(body);
    Ok(match (coding, body.fill_buf()?.first()) {
        (_, None) => Box::new(body),
        (Coding::Gzip, _) => Box::new(MultiGzDecoder::new(body)),
        // "deflate" means zlib, and some servers leave out its header.
        (_, Some(first)) if first & 0x0f == 8 => Box::new(ZlibDecoder::new(body)),
        _ => Box::new(DeflateDecoder::new(body)),
    })
}

/// A connection after a 101.
pub struct Switched {
    origin: Origin,
    swaps: Option<Swaps>,
}

impl Switched {
    pub fn relay(mut self, client: &mut Reader) {
        let origin = &mut self.origin.reader;
        let (to_client, to_origin) = (Arc::clone(&client.stream), Arc::clone(&origin.stream));
        let finish = |outcome: io::Result<()>, to: &Stream| match outcome {
            Ok(()) => to.finish_writing(),
            Err(_) => [&to_client, &to_origin].iter().for_each(|stream| stream.hang_up()),
        };
        thread::scope(|scope| {
            let outward = || finish(copy_body(client, &to_origin, Framing::UntilClose), &to_origin);
            if connection_thread().spawn_scoped(scope, outward).is_ok() {
                let outcome = match &self.swaps {
                    Some(swaps) => copy_frames(origin, &to_client, swaps),
                    None => copy_body(origin, &to_client, Framing::UntilClose),
                };
                finish(outcome, &to_client);
            }
        });
    }
}

/// WebSocket frames from the host, which are neither masked nor, here, compressed.
fn copy_frames(from: &mut Reader, to: &Stream, swaps: &Swaps) -> io::Result<()> {
    while !from.fill_buf()?.is_empty() {
        let mut header = vec![0; 2];
        from.read_exact(&mut header)?;
        let is_plain = header[0] & 0x70 == 0;
        let (length, more) = match header[1] {
            length @ ..126 if is_plain => (length, 0),
            126 if is_plain => (0, 2),
            127 if is_plain => (0, 8),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        header.resize(2 + more, 0);
        from.read_exact(&mut header[2..])?;
        let length =
            header[2..].iter().fold(u64::from(length), |n, byte| n << 8 | u64::from(*byte));
        to.send(&header)?;
        let payload = Framing::Length(length);
        copy_body(swaps.over(Body::new(&mut *from, payload)), to, payload)?;
    }
    Ok(())
}
