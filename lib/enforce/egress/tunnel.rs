//! CONNECT: a pipe to one host, once its first bytes have been seen not to name another.

use std::io::BufRead;
use std::time::Duration;

use super::conversation::Conversation;
use super::gate::{Gate, Origin, Purpose};
use super::hello::{OPENING_BYTES, Opening, abbreviate};
use super::http::{Rejection, Request, Target};
use super::stream::Reader;
use crate::os::socket;

const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// A fatal TLS alert: `access_denied`.
const TLS_DENIED: &[u8] = &[21, 3, 3, 0, 2, 2, 49];

pub fn serve(gate: &'static Gate, mut client: Reader, request: &Request) {
    let target = Target::of_connect(request);
    let origin = match &target {
        Ok(target) => gate.dial(target, purpose_of(target)),
        Err(rejection) => Err(rejection.clone()),
    };
    let mut origin = match origin {
        Ok(origin) => origin,
        Err(rejection) => {
            gate.report.rejected("CONNECT", target.as_ref().ok(), &rejection);
            let _ = client.stream.send(&rejection.to_bytes());
            return client.close();
        }
    };
    gate.report_allowed("CONNECT", &origin.target);
    if client.stream.send(b"HTTP/1.1 200 Connection established\r\n\r\n").is_err() {
        return;
    }
    client.shrink();

    let opening = match purpose_of(&origin.target) {
        Purpose::PlainHttp => Opening::Http,
        Purpose::Bytes => read_opening(&mut client, &mut origin),
    };
    let refusal = match opening {
        Opening::Http => return Conversation::in_tunnel(gate, client, origin).run(),
        Opening::Other => return relay(client, origin),
        Opening::MaybeHttp if is_another_protocol(&mut client, &origin) => {
            return relay(client, origin);
        }
        Opening::MaybeHttp => "a request that came in pieces could not be checked".to_owned(),
        Opening::Tls(Some(name)) if !origin.target.is_called(&name) => {
            format!("the TLS hello names another host, {name}")
        }
        Opening::Tls(_) => return serve_tls(gate, client, origin),
        Opening::DamagedTls => "the TLS hello is damaged".to_owned(),
        Opening::Incomplete => "the first message is too slow, too long or cut short".to_owned(),
    };
    gate.report.rejected("CONNECT", Some(&origin.target), &Rejection::new(403, refusal));
    let _ = client.stream.send(TLS_DENIED);
    drop(origin);
    client.close();
}

/// Port 80 carries nothing but HTTP, so no odd spelling of a request gets past the check of `Host`.
fn purpose_of(target: &Target) -> Purpose {
    if target.port == 80 { Purpose::PlainHttp } else { Purpose::Bytes }
}

fn read_opening(client: &mut Reader, origin: &mut Origin) -> Opening {
    // Neither TLS nor HTTP/1 lets the host speak first.
    if client.ahead().is_empty()
        && !socket::first_is_readable(&client.stream, &origin.reader.stream).unwrap_or(true)
    {
        let _ = origin.reader.look_further();
        let greeting = origin.reader.ahead();
        // The SETTINGS frame of HTTP/2, whose requests could name any host unseen.
        if let [0, _, _, 4, 0, 0, 0, 0, 0, ..] = greeting {
            return Opening::Http;
        }
        let _ = client.stream.send(greeting);
        origin.reader.consume(greeting.len());
        origin.reader.shrink();
        return Opening::Other;
    }
    client.within(OPENING_TIMEOUT, |client| {
        loop {
            let opening = Opening::of(client.ahead(), origin.target.port);
            if opening != Opening::Incomplete || client.ahead().len() > OPENING_BYTES {
                return opening;
            }
            if !client.look_further().unwrap_or(false) {
                return if client.ahead().is_empty() { Opening::Other } else { opening };
            }
        }
    })
}

/// Relays an unfinished line as it comes, but withholds the end of one that makes it a request.
fn is_another_protocol(client: &mut Reader, origin: &Origin) -> bool {
    let (to, mut line) = (&origin.reader.stream, Vec::new());
    loop {
        line.extend(client.ahead());
        match Opening::of(&line, origin.target.port) {
            Opening::Http => return false,
            Opening::Incomplete | Opening::MaybeHttp if line.len() > OPENING_BYTES => {
                let Some(shorter) = abbreviate(&line) else { return false };
                line = shorter;
            }
            Opening::Incomplete | Opening::MaybeHttp => {}
            _ => return true,
        }
        let is_sent = to.send(client.ahead()).is_ok();
        client.consume(client.ahead().len());
        let host_is_silent =
            is_sent && !socket::first_is_readable(to, &client.stream).unwrap_or(false);
        if !host_is_silent || !client.look_further().unwrap_or(false) {
            return true;
        }
    }
}

/// TLS is ended here only for a host that is sent a key in place of a stand-in.
fn serve_tls(gate: &'static Gate, mut client: Reader, mut origin: Origin) {
    let host = &origin.target.host;
    let Some(keys) = gate.keys.as_ref().filter(|keys| keys.go_to(host)) else {
        return relay(client, origin);
    };
    match keys.authority.answer_as(host).and_then(|tls| Ok(client.start_tls(tls)?)) {
        Ok(()) => {
            origin.target.is_secure = true;
            Conversation::in_tunnel(gate, client, origin).run();
        }
        Err(error) => gate.report.notice(format!(
            "it did not complete TLS with the proxy for {host} ({error:#}); a client that pins \
             certificates or speaks only HTTP/2 needs stand_in = false"
        )),
    }
}

fn relay(mut client: Reader, origin: Origin) {
    if origin.reader.stream.send(client.ahead()).is_ok() {
        client.consume(client.ahead().len());
        client.shrink();
        socket::relay(&client.stream, &origin.reader.stream);
    }
}
