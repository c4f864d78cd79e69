//! The requests of one connection. Each is checked, whatever came before it.
//!
//! A reply is relayed by a second thread, since a host may answer before it has read the whole
//! request, and a client may leave while a reply is silent.

use std::io::{self, BufRead, ErrorKind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::gate::{Gate, Origin, Purpose};
use super::http::{Body, Destination, Framing, Rejection, Request, Target, copy_body};
use super::reply::{Afterwards, Reply};
use super::stream::{Reader, Stream};
use super::{connection_thread, tunnel};
use crate::base::net::Proxy;

const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

pub fn serve(gate: &'static Gate, client: Reader) {
    Conversation { gate, client, tunnel: None, origin: None, replying: None, requests: 0 }.run();
}

pub struct Conversation {
    gate: &'static Gate,
    client: Reader,
    /// The only target that requests may have, inside a tunnel.
    tunnel: Option<Target>,
    /// A connection that the next request may use.
    origin: Option<Origin>,
    replying: Option<(Arc<Stream>, JoinHandle<Afterwards>)>,
    requests: u64,
}

impl Conversation {
    pub fn in_tunnel(gate: &'static Gate, client: Reader, origin: Origin) -> Self {
        let tunnel = Some(origin.target.clone());
        Self { gate, client, tunnel, origin: Some(origin), replying: None, requests: 0 }
    }

    pub fn run(mut self) {
        while let Some(request) = self.next_request() {
            let request = match request {
                Ok(request) if request.method == "CONNECT" && self.tunnel.is_none() => {
                    drop(self.origin);
                    return tunnel::serve(self.gate, self.client, &request);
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
    }

    /// Only once the last reply is complete, so that answers stay in order.
    fn next_request(&mut self) -> Option<Result<Request, Rejection>> {
        // A connection that has shown what it is for may idle.
        if self.requests > 0 || self.tunnel.is_some() {
            self.client.fill_buf().ok()?;
        }
        let request = self.client.within(HEAD_TIMEOUT, Request::read).transpose()?;
        self.await_reply().then_some(request)
    }

    /// Whether the connection goes on as HTTP.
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

    fn reject(self, method: &str, target: Option<&Target>, rejection: &Rejection) {
        self.gate.report.rejected(method, target.or(self.tunnel.as_ref()), rejection);
        let _ = self.client.stream.send(&rejection.to_bytes());
        drop(self.origin);
        self.client.close();
    }

    /// Sends a request on, and tells whether another may follow.
    fn forward(&mut self, mut request: Request, to: &Destination) -> Result<bool, Rejection> {
        let (gate, target) = (self.gate, &to.target);
        let host_header = to.host_header(&request)?;
        let framing = request.headers.framing().map_err(Rejection::malformed)?;
        let (origin, is_reused) = self.origin_for(target)?;

        let keys = gate.keys.as_ref();
        let login = origin.proxy.and_then(Proxy::authorization);
        let carries_secrets = login.is_some() || keys.is_some_and(|keys| keys.go_to(&target.host));
        if carries_secrets {
            keep_reply_searchable(&mut request)?;
        }
        let mut reply = Reply::to(&request, is_reused);
        reply.upgrade = upgrade_of(&request, carries_secrets);
        request.headers.remove_hop_by_hop();
        request.headers.set("Host", &*host_header);
        framing.inspect(|framing| request.headers.set_framing(*framing));
        if let Some(protocol) = &reply.upgrade {
            request.headers.set("Connection", "Upgrade");
            request.headers.set("Upgrade", &**protocol);
        }
        request.target.clone_from(&to.path);
        if let Some(keys) = keys {
            reply.swaps = keys.swap_in(&mut request, target, &gate.report)?;
        }
        if origin.proxy.is_some() {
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

        gate.report_allowed(&request.method, target);
        let may_switch = reply.upgrade.is_some();
        let (client, stream) = (Arc::clone(&self.client.stream), Arc::clone(&origin.reader.stream));
        let thread = connection_thread()
            .spawn(move || reply.relay(origin, &client, gate))
            .map_err(|error| Rejection::new(503, format!("no thread can be started: {error}")))?;
        self.replying = Some((Arc::clone(&stream), thread));

        match self.send(&request, framing.unwrap_or(Framing::Length(0)), &stream, target) {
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
        framing: Framing,
        to: &Stream,
        target: &Target,
    ) -> io::Result<()> {
        to.send(&request.to_bytes())?;
        let body = Body::new(&mut self.client, framing);
        match &self.gate.keys {
            Some(keys) => copy_body(keys.watch(body, target, &self.gate.report), to, framing),
            None => copy_body(body, to, framing),
        }
    }

    /// A connection to the target, and whether it has carried a request before.
    fn origin_for(&mut self, target: &Target) -> Result<(Origin, bool), Rejection> {
        let kept =
            self.origin.take().filter(|kept| kept.target == *target && kept.reader.is_silent());
        let is_reused = kept.is_some() && self.requests > 0;
        let purpose = if target.is_secure { Purpose::Bytes } else { Purpose::PlainHttp };
        let mut origin = kept.map_or_else(|| self.gate.dial(target, purpose), Ok)?;
        if target.is_secure && !origin.reader.has_tls() {
            self.gate.secure(&mut origin)?;
        }
        Ok((origin, is_reused))
    }
}

/// The reply to a request that the proxy adds a secret to must come whole and readable, so that the
/// secret can be taken out of it.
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
