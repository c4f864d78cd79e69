//! CONNECT: a tunnel to one host. Its first bytes are checked, since they could name another host.

use std::io::BufRead;
use std::time::Duration;

use super::conversation::Conversation;
use super::hello::{OPENING_BYTES, Opening, abbreviate};
use super::http::{Rejection, Request, Target};
use super::proxy::{Origin, Proxy, Purpose};
use super::stream::Reader;
use crate::os::socket;

const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// A fatal TLS alert: `access_denied`.
const TLS_DENIED: &[u8] = &[21, 3, 3, 0, 2, 2, 49];
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

pub fn serve(proxy: &'static Proxy, client: Reader, request: &Request) {
    let target = Target::of_connect(request);
    let origin = match &target {
        Ok(target) if waits_for_request(proxy, target) => {
            return serve_undecided(proxy, client, target.clone());
        }
        Ok(target) => ask_and_dial(proxy, target),
        Err(rejection) => Err(rejection.clone()),
    };
    match origin {
        Ok(origin) if client.stream.send(ESTABLISHED).is_ok() => serve_open(proxy, client, origin),
        Ok(_) => {}
        Err(rejection) => {
            proxy.report.rejected("CONNECT", target.as_ref().ok(), &rejection);
            let _ = client.stream.send(&rejection.to_bytes());
            client.close();
        }
    }
}

fn ask_and_dial(proxy: &'static Proxy, target: &Target) -> Result<Origin, Rejection> {
    proxy.ask_if_needed(target, None);
    let origin = proxy.dial(target, purpose_of(target))?;
    proxy.report_allowed("CONNECT", target);
    Ok(origin)
}

/// Whether a question is put off until the first request, so that one answer covers host and key.
/// On other ports than 443 the host may speak first, so no request might come.
fn waits_for_request(proxy: &Proxy, target: &Target) -> bool {
    target.port == 443 && proxy.would_ask(target) && proxy.looks_for_stand_ins(&target.host)
}

/// Accepts a tunnel whose host is not allowed yet. Nothing is looked up or dialled before a yes.
fn serve_undecided(proxy: &'static Proxy, mut client: Reader, target: Target) {
    let _ = client.stream.send(ESTABLISHED);
    match read_client_opening(&mut client, target.port) {
        Opening::Tls(name) if name.as_ref().is_none_or(|name| target.is_called(name)) => {
            end_tls(proxy, client, target, None);
        }
        _ => match ask_and_dial(proxy, &target) {
            Ok(origin) => serve_open(proxy, client, origin),
            Err(rejection) => refuse(proxy, client, &target, &rejection),
        },
    }
}

fn serve_open(proxy: &'static Proxy, mut client: Reader, mut origin: Origin) {
    client.shrink();
    let target = origin.target.clone();
    let opening = match purpose_of(&target) {
        Purpose::PlainHttp => Opening::Http,
        Purpose::Bytes => read_opening(&mut client, &mut origin),
    };
    let refusal = match opening {
        Opening::Http => {
            return drop(Conversation::new(proxy, client, Some(target), Some(origin)).run());
        }
        Opening::Other => {
            let Target { host, port, .. } = &target;
            if let Some(keys) = proxy.keys.as_ref().filter(|keys| keys.go_to(host) && *port != 443)
            {
                let cause = format!("it speaks no HTTP to {host} port {port}");
                keys.note_obstacle(host, &cause, &proxy.report);
            }
            return relay(client, origin);
        }
        Opening::MaybeHttp if is_another_protocol(&mut client, &origin) => {
            return relay(client, origin);
        }
        Opening::MaybeHttp => "a request that came in pieces could not be checked".to_owned(),
        Opening::Tls(Some(name)) if !target.is_called(&name) => {
            format!("the TLS hello names another host, {name}")
        }
        Opening::Tls(_) if should_end_tls(proxy, &target, client.ahead()) => {
            return end_tls(proxy, client, target, Some(origin));
        }
        Opening::Tls(_) => return relay(client, origin),
        Opening::DamagedTls => "the TLS hello is damaged".to_owned(),
        Opening::Incomplete => "the first message is too slow, too long or cut short".to_owned(),
    };
    drop(origin);
    refuse(proxy, client, &target, &Rejection::new(403, refusal));
}

fn refuse(proxy: &Proxy, client: Reader, target: &Target, rejection: &Rejection) {
    proxy.report.rejected("CONNECT", Some(target), rejection);
    let _ = client.stream.send(TLS_DENIED);
    client.close();
}

/// Port 80 is always read as HTTP, so that no odd spelling of a request avoids the check of `Host`.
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
    read_client_opening(client, origin.target.port)
}

fn read_client_opening(client: &mut Reader, port: u16) -> Opening {
    client.within(OPENING_TIMEOUT, |client| {
        loop {
            let opening = Opening::of(client.ahead(), port);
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

/// TLS is ended for a host that is sent a key, and for HTTPS to one that a question could bind.
fn should_end_tls(proxy: &Proxy, Target { host, port, .. }: &Target, hello: &[u8]) -> bool {
    let is_https = || *port == 443 || memchr::memmem::find(hello, b"\x08http/1.1").is_some();
    proxy.keys.as_ref().is_some_and(|keys| keys.go_to(host))
        || (proxy.looks_for_stand_ins(host) && is_https())
}

fn end_tls(proxy: &'static Proxy, mut client: Reader, mut target: Target, origin: Option<Origin>) {
    let (Some(keys), host) = (&proxy.keys, &target.host) else { return };
    if let Err(error) = keys.authority.answer_as(host).and_then(|tls| Ok(client.start_tls(tls)?)) {
        proxy.mark_opaque(host);
        let cause = format!(
            "it did not complete TLS with the proxy for {host} ({error:#}), as when a client has \
             CA roots of its own or speaks only HTTP/2"
        );
        return keys.note_obstacle(host, &cause, &proxy.report);
    }
    target.is_secure = true;
    let origin = origin.map(|origin| Origin { target: target.clone(), ..origin });
    Conversation::new(proxy, client, Some(target), origin).run();
}

fn relay(mut client: Reader, origin: Origin) {
    if origin.reader.stream.send(client.ahead()).is_ok() {
        client.consume(client.ahead().len());
        client.shrink();
        socket::relay(&client.stream, &origin.reader.stream);
    }
}
