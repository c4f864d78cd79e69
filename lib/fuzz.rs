//! What `scripts/fuzz` runs: a function for each parser of untrusted input.
//!
//! Each takes any bytes, and panics if the parser does or if it breaks a promise.

use std::io::{BufReader, Read};
use std::sync::LazyLock;

use serde::de::IgnoredAny;

use crate::base::json::{self, Json};
use crate::base::secrets::Scanner;
use crate::enforce::egress::hello::Opening;
use crate::enforce::egress::http::{Body, Destination, Framing, Request, Target};
use crate::enforce::remote::sse::{EventReader, ResumePoint};
use crate::enforce::sandbox::channel::mux::{self, Mux, Side};
use crate::mcp::manifest::{Diff, Manifest};
use crate::mcp::protocol::{Frame, FrameReader, Message};
use crate::tools::import::file::EditedFile;
use crate::tools::import::locations::Location;

/// Small, so that short inputs reach it.
const LIMIT: usize = 512;
const SECRET: &str = "kelp/9Zr+demo=41";

/// A function, by name, with inputs to start from.
pub type FuzzTarget = (&'static str, fn(&[u8]), &'static [&'static [u8]]);

pub const TARGETS: [FuzzTarget; 7] = [
    ("framing", framing, &[
        br#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"a":["\ud83c\n"]}}"#,
        b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":\"kelp\\/9Zr+demo=41\"}\r\nbanner\n",
    ]),
    ("manifest", manifest, &[
        br#"{"instructions":"\u200b","prompts":[{"name":"p"}],"tools":[{"name":"dock",
        "inputSchema":{"type":["string","null"],"required":["b","a"],"minimum":1.0e2,"enum":[-0]}}]}"#,
    ]),
    ("proxy_request", proxy_request, &[
        b"CONNECT [::1]:443 HTTP/1.1\r\nHost: a.test\r\n\r\n",
        b"POST http://a.test:81/?b HTTP/1.1\r\nHost: A.test\r\nTransfer-Encoding: chunked\r\n\
          Connection: x\r\n\r\n1;a\r\nx\r\n0\r\n\r\n",
        b"PUT https://a.test HTTP/1.0\r\nContent-Length: 1\r\n\r\nx",
    ]),
    ("tls_hello", tls_hello, &[
        b"\x16\x03\x01\0\x3e\x01\0\0\x3a\x03\x03abcdefghijklmnopqrstuvwxyz012345\0\0\x02\x13\x01\
          \x01\0\0\x0f\0\0\0\x0b\0\x09\0\0\x06a.test",
        b"\r\nGET / HTTP/1.1\r\n",
    ]),
    ("event_stream", event_stream, &[
        b"\xef\xbb\xbf: hi\r\n\r\nid: 1\nretry: 5\revent: e\r\ndata:{\r\ndata: }\r\n\r\n",
    ]),
    ("client_config", client_config, &[
        b"{// c\r\n\"mcpServers\":{\"a\":{\"command\":\"x\",/* d */\"args\":[\"y\",],\"k\":1}},}",
        b"# c\n[mcp_servers.a]\ncommand = \"x\" # d\nargs = ['y']\n[mcp_servers.a.env]\nK = \"v\"\n",
    ]),
    ("channel", channel, &[
        b"\x01\x05\0\0\0\0\0\0\0\x02\x05\0\0\0\x02\0\0\0hi\x03\0\0\0\0\x01\0\0\0\
          \x04\x05\0\0\0\0\0\0\0\x05\x02\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\0\0",
    ]),
];

/// Lines, the messages in them, and the rewriting of their strings.
fn framing(bytes: &[u8]) {
    static SCANNER: LazyLock<Scanner> = LazyLock::new(|| Scanner::new([("key", SECRET)]).unwrap());
    for frame in FrameReader::new(bytes, LIMIT) {
        let (Frame::Line(line) | Frame::Refused { outline: line, .. }) = &frame;
        assert!(!line.contains(['\r', '\n']));
        if Message::parse(line).is_ok() && matches!(frame, Frame::Line(_)) {
            let clean = json::rewrite_strings(line, |text| SCANNER.redact(text, true, |_| {}));
            serde_json::from_str::<IgnoredAny>(&clean).unwrap();
            assert!(json::each_string(&clean).all(|text| !text.contains(SECRET)));
            assert!(json::each_string(&json::escape_invisible(line)).eq(json::each_string(line)));
        }
    }
}

/// The canonical form is its own canonical form, and a pin gives its manifest back.
fn manifest(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(value) = Json::parse(&text) {
        assert_eq!(Json::parse(&value.to_string()).unwrap(), value);
    }
    if let Ok(manifest) = Manifest::parse(&text) {
        let pinned = Manifest::from_pin(&manifest.pin().unwrap()).unwrap();
        assert_eq!(pinned.hash(), manifest.hash());
        assert!(Diff::of_manifests(&pinned, &manifest).is_empty());
        let addition = Diff::of_manifests(&Manifest::default(), &manifest).to_string();
        assert!(!addition.contains('\u{1b}'));
    }
}

/// What is sent on reads as the same request, for the host that was checked.
fn proxy_request(bytes: &[u8]) {
    let Ok(Some((mut request, length))) = Request::parse(bytes) else { return };
    let tunnel = Target::of_connect(&request).ok();
    let Ok(destination) = Destination::of(&request, tunnel.as_ref()) else { return };
    let (Ok(host), Ok(framing)) = (destination.host_header(&request), request.headers.framing())
    else {
        return;
    };
    let framing = framing.unwrap_or(Framing::Length(0));
    let _ = Body::new(&bytes[length..], framing).read_to_end(&mut Vec::new());

    request.headers.remove_hop_by_hop();
    request.headers.set("Host", &*host);
    request.headers.set_framing(framing);
    request.target.clone_from(&destination.path);
    let written = request.to_bytes();
    let (again, length) = Request::parse(&written).unwrap().unwrap();
    assert_eq!((length, again.headers.framing()), (written.len(), Ok(Some(framing))));
    assert_eq!(destination.host_header(&again), Ok(host));
    assert_eq!(Destination::of(&again, Some(&destination.target)), Ok(destination));
}

/// Once the opening is known, later bytes do not change it.
fn tls_hello(bytes: &[u8]) {
    for port in [443, 8443] {
        let early = Opening::of(&bytes[..bytes.len() * 3 / 4], port);
        let whole = Opening::of(bytes, port);
        assert!(matches!(early, Opening::Incomplete | Opening::MaybeHttp) || early == whole);
    }
}

/// The events do not depend on how the stream is cut.
fn event_stream(bytes: &[u8]) {
    let read = |at_once| {
        let (source, mut resume) =
            (BufReader::with_capacity(at_once, bytes), ResumePoint::default());
        let mut reader = EventReader::new(source, LIMIT, &mut resume);
        let events: Vec<_> = std::iter::from_fn(|| reader.next().ok().flatten()).collect();
        assert!(events.iter().all(|event| event.data.len() <= LIMIT));
        drop(reader);
        (events, resume)
    };
    assert_eq!(read(1), read(4096));
}

/// An edit is refused, or leaves a file that has the new entry and all its servers.
fn client_config(bytes: &[u8]) {
    for path in ["mcp.json", "config.toml"] {
        let location = Location { path: path.into(), client: None, project: None };
        let Ok(mut file) = EditedFile::parse(&location, bytes.to_vec()) else { continue };
        let servers = file.file.servers();
        let launch = vec![("command".to_owned(), "mcp-session".into())];
        if let Some(first) = servers.first()
            && file.set_launch(&first.keys, &launch).is_ok()
        {
            let saved = EditedFile::parse(&location, file.bytes()).unwrap().file;
            assert_eq!(saved.entry(&first.keys).unwrap()["command"], "mcp-session");
            assert!(servers.iter().all(|server| server.keys.starts_with(&first.keys)
                || saved.entry(&server.keys).is_some()));
        }
    }
}

/// What a container sends is held within bounds, and means the same however it is cut.
fn channel(bytes: &[u8]) {
    let read = |at_once| {
        let (mut host, mut ids) = (Mux::new(Side::Host), vec![mux::CONTROL, mux::STDOUT]);
        host.send(mux::CONTROL, b"setup");
        for piece in bytes.chunks(at_once) {
            ids.extend(host.receive(piece).ok()?);
            let (streams, held) = host.load();
            assert!(streams <= mux::MOST_STREAMS && held <= bytes.len().min(streams * mux::WINDOW));
        }
        let drain = |id| {
            let mut received = Vec::new();
            while let next @ [_, ..] = host.received(id) {
                received.extend_from_slice(next);
                host.take(id, next.len());
            }
            (id, received, host.room(id), host.retire(id))
        };
        Some(ids.into_iter().map(drain).collect::<Vec<_>>())
    };
    assert_eq!(read(1), read(4096));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_takes_its_samples_whole_cut_and_damaged() {
        let mut random = fastrand::Rng::with_seed(1);
        for (_, target, samples) in TARGETS {
            for sample in samples {
                for place in 0..sample.len() {
                    target(&sample[..=place]);
                    let mut damaged = sample.to_vec();
                    damaged[place] = sample[random.usize(..sample.len())];
                    target(&damaged);
                }
            }
        }
    }

    #[test]
    fn the_sample_hello_is_one() {
        let (.., samples) = TARGETS.iter().find(|target| target.0 == "tls_hello").unwrap();
        assert_eq!(Opening::of(samples[0], 443), Opening::Tls("a.test".parse().ok()));
    }
}
