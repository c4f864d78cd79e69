//! The requests of one connection. Each is checked, whatever came before it.
//!
//! A reply is relayed by a second thread, since a host may answer before it has read the whole
//! request, and a client may leave while a reply is silent.

use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::connection_thread;
use super::early_body::EarlyBody;
use super::http::{Body, Destination, Framing, Rejection, Request, Target, copy_body};
use super::proxy::{Origin, Proxy, Purpose};
use super::range::WantedRange;
use super::reply::{Afterwards, Reply};
use super::stand_in::{Fields, sigv4};
use super::stream::{Reader, Stream};
use crate::base::net;

const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Conversation {
    proxy: &'static Proxy,
    client: Reader,
    /// The only target that requests may have, inside a tunnel.
    tunnel: Option<Target>,
    /// A connection that the next request may use.
    origin: Option<Origin>,
    replying: Option<(Arc<Stream>, JoinHandle<Afterwards>)>,
    requests: u64,
}

impl Conversation {
    /// `tunnel` is the target of the CONNECT that it runs in, and `origin` is set if that is dialled.
    pub fn new(
        proxy: &'static Proxy,
        client: Reader,
        tunnel: Option<Target>,
        origin: Option<Origin>,
    ) -> Self {
        Self { proxy, client, tunnel, origin, replying: None, requests: 0 }
    }

    /// Serves requests until the connection ends, or gives the connection back with a CONNECT.
    pub fn run(mut self) -> Option<(Reader, Request)> {
        while let Some(request) = self.next_request() {
            let request = match request {
                Ok(request) if request.method == "CONNECT" && self.tunnel.is_none() => {
                    return Some((self.client, request));
                }
                Ok(request) if request.method == "LOOKUP" && self.tunnel.is_none() => {
                    return self.answer_look_up(&request.target);
                }
                Ok(request) if request.method == "UNROUTED" && self.tunnel.is_none() => {
                    // `mcp-init` tells of a connection that the kernel is about to refuse.
                    let target = Target::of_connect(&request).ok()?;
                    let rejection = self.proxy.unrouted(&target);
                    return self.reject("TCP", Some(&target), &rejection);
                }
                Ok(request) => request,
                Err(rejection) => return self.reject("-", None, &rejection),
            };
            let method = request.method.clone();
            let destination = match Destination::of(&request, self.tunnel.as_ref()) {
                Ok(destination) => destination,
                Err(rejection) => return self.reject(&method, None, &rejection),
            };
            match self.forward(request, &destination) {
                Ok(true) => self.requests += 1,
                Ok(false) => break,
                Err(rejection) => {
                    return self.reject(&method, Some(&destination.target), &rejection);
                }
            }
        }
        if let Some((origin, _)) = &self.replying {
            origin.finish_writing();
        }
        self.await_reply();
        drop(self.origin);
        self.client.close();
        None
    }

    /// Tells `mcp-init`, which has had a DNS query, on which ports the name may be tried.
    fn answer_look_up<T>(self, name: &str) -> Option<T> {
        let target = Target { host: name.parse().ok()?, port: 0, is_secure: false };
        match self.proxy.ports_for(&target.host) {
            Ok(ports) => {
                let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
                let answer = format!("HTTP/1.1 200 OK\r\n\r\n{}", ports.join(" "));
                let _ = self.client.stream.send(answer.as_bytes());
                None
            }
            Err(rejection) => self.reject("DNS", Some(&target), &rejection),
        }
    }

    /// Gives the next request once the last reply is complete, so that answers stay in order.
    fn next_request(&mut self) -> Option<Result<Request, Rejection>> {
        // After its first request or a CONNECT, a connection may idle for any time.
        if self.requests > 0 || self.tunnel.is_some() {
            self.client.fill_buf().ok()?;
        }
        let request = self.client.within(HEAD_TIMEOUT, Request::read).transpose()?;
        self.await_reply().then_some(request)
    }

    /// Waits for the reply in progress, and tells whether the connection goes on as HTTP.
    fn await_reply(&mut self) -> bool {
        match self.replying.take().map(|(_, thread)| thread.join()) {
            None => return true,
            Some(Ok(Afterwards::Reuse(origin))) => self.origin = Some(origin),
            Some(Ok(Afterwards::Switch(switched))) => {
                switched.relay(&mut self.client);
                return false;
            }
            Some(Ok(Afterwards::Close) | Err(_)) => return false,
        }
        true
    }

    fn reject<T>(self, method: &str, target: Option<&Target>, rejection: &Rejection) -> Option<T> {
        self.proxy.report.rejected(method, target.or(self.tunnel.as_ref()), rejection);
        let _ = self.client.stream.send(&rejection.to_bytes());
        drop(self.origin);
        self.client.close();
        None
    }

    /// Sends a request on, and tells whether another may follow.
    fn forward(&mut self, mut request: Request, to: &Destination) -> Result<bool, Rejection> {
        let (proxy, target) = (self.proxy, &to.target);
        let host_header = to.host_header(&request)?;
        let framing = request.headers.framing().map_err(Rejection::malformed)?;
        let (keys, body_framing) = (proxy.keys.as_ref(), framing.unwrap_or(Framing::Length(0)));
        request.target.clone_from(&to.path);
        let has_fields = !sigv4::is_signed(&request) && Fields::may_follow(&request, body_framing);
        let mut early = match keys.is_some() && (has_fields || sigv4::needs_body(&request)) {
            true => EarlyBody::read(&mut self.client, body_framing)?,
            false => None,
        };
        if let Some(early) = early.as_mut().filter(|_| has_fields) {
            request.body = std::mem::take(&mut early.bytes);
        }
        let early = early.as_ref().map(|body| &body.bytes[..]);
        let signer = keys.and_then(|keys| keys.signer_of(&request, early.unwrap_or_default()));
        proxy.ask_if_needed(target, Some((&request, signer.as_ref())));
        let (origin, is_reused) = self.origin_for(target)?;

        let login = origin.upstream.and_then(net::Proxy::authorization);
        let carries_secrets = login.is_some() || keys.is_some_and(|keys| keys.go_to(&target.host));
        let mut reply = Reply::to(&request, is_reused);
        if carries_secrets {
            reply.range = WantedRange::of(&request);
            keep_reply_searchable(&mut request)?;
        }
        reply.upgrade = upgrade_of(&request, carries_secrets);
        request.headers.remove_hop_by_hop();
        request.headers.set("Host", &*host_header);
        framing.inspect(|framing| request.headers.set_framing(*framing));
        if let Some(protocol) = &reply.upgrade {
            request.headers.set("Connection", "Upgrade");
            request.headers.set("Upgrade", &**protocol);
        }
        if let Some(keys) = keys {
            reply.swaps = keys.swap_in(&mut request, signer.as_ref(), target, &proxy.report)?;
        }
        if !request.body.is_empty() {
            request.headers.set_framing(Framing::Length(request.body.len() as u64));
        }
        if origin.upstream.is_some() {
            // As a whole URL, the target `*` is one with no path (RFC 9112, section 3.2.4).
            let path = request.target.trim_start_matches('*');
            request.target = format!("http://{host_header}{path}");
        }
        if let Some(login) = login {
            // A proxy's error page may quote the request.
            let token = login.trim_start_matches("Basic ");
            reply.swaps.get_or_insert_default().add_in_all_forms(token, "");
            request.headers.set("Proxy-Authorization", login);
        }

        proxy.report_allowed(&request.method, target);
        let may_switch = reply.upgrade.is_some();
        let (client, stream) = (Arc::clone(&self.client.stream), Arc::clone(&origin.reader.stream));
        let thread = connection_thread()
            .spawn(move || reply.relay(origin, &client, proxy))
            .map_err(|error| Rejection::new(503, format!("no thread can be started: {error}")))?;
        self.replying = Some((Arc::clone(&stream), thread));

        match self.send(&request, early, body_framing, &stream, target) {
            // What follows is another protocol if the host agrees, so it is not read as a request.
            Ok(()) => Ok(!may_switch || self.await_reply()),
            Err(error) => {
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) {
                    self.client.stream.hang_up();
                    stream.hang_up();
                }
                Ok(false)
            }
        }
    }

    fn send(
        &mut self,
        request: &Request,
        early: Option<&[u8]>,
        framing: Framing,
        to: &Stream,
        target: &Target,
    ) -> io::Result<()> {
        to.send(&request.to_bytes())?;
        if !request.body.is_empty() {
            return to.send(&request.body);
        }
        let unread = if early.is_some() { Framing::Length(0) } else { framing };
        let body = early.unwrap_or_default().chain(Body::new(&mut self.client, unread));
        match &self.proxy.keys {
            Some(keys) => copy_body(keys.watch(body, target, &self.proxy.report), to, framing),
            None => copy_body(body, to, framing),
        }
    }

    /// A connection to the target, and whether it has carried a request before.
    fn origin_for(&mut self, target: &Target) -> Result<(Origin, bool), Rejection> {
        let kept =
            self.origin.take().filter(|kept| kept.target == *target && kept.reader.is_silent());
        let is_reused = kept.is_some() && self.requests > 0;
        let purpose = if target.is_secure { Purpose::Bytes } else { Purpose::PlainHttp };
        let mut origin = kept.map_or_else(|| self.proxy.dial(target, purpose), Ok)?;
        if target.is_secure && !origin.reader.has_tls() {
            self.proxy.secure(&mut origin)?;
        }
        Ok((origin, is_reused))
    }
}

/// Changes a request so that its reply comes whole and readable. A secret that the proxy has added
/// can then be taken out of the reply.
fn keep_reply_searchable(request: &mut Request) -> Result<(), Rejection> {
    if request.method.eq_ignore_ascii_case("TRACE") {
        return Err(Rejection::new(403, "TRACE would return what the proxy adds to a request"));
    }
    let headers = &mut request.headers;
    let takes_gzip = headers.lists("accept-encoding", "gzip");
    headers.set("Accept-Encoding", if takes_gzip { "gzip" } else { "identity" });
    for name in ["range", "if-range", "request-range", "sec-websocket-extensions"] {
        headers.remove(name);
    }
    Ok(())
}

/// The protocol that the client may switch to. HTTP/2 and TLS could name other hosts unseen, and
/// only a WebSocket's replies can be searched for secrets.
fn upgrade_of(request: &Request, carries_secrets: bool) -> Option<String> {
    let [protocol] = <[String; 1]>::try_from(request.headers.words("upgrade")).ok()?;
    let hides_hosts = ["h2", "http", "tls"].iter().any(|name| protocol.starts_with(name));
    let is_allowed = protocol == "websocket" || !(carries_secrets || hides_hosts);
    (is_allowed && request.headers.lists("connection", "upgrade")).then_some(protocol)
}
