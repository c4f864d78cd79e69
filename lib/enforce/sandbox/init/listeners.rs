//! The addresses that lead to the proxy, and the names that they stand for.
//!
//! Listed names have theirs from the start. Any other name gets one at its DNS query, if the proxy
//! says that it may be tried. That grants nothing: the proxy still judges each connection.
//!
//! In a network namespace, each address has a listening socket. Without one, it is only a row that
//! [`super::pairs`] looks up.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType};
use nix::unistd::gethostname;

use super::dns::Query;
use crate::base::net::RANGE_PORTS;
use crate::enforce::sandbox::binder;
use crate::enforce::sandbox::control::{CANNOT_ROUTE, Dns, Forward, NameRange};
use crate::enforce::sandbox::network::{NAME_SERVER, SEARCH_DOMAIN};
use crate::os::socket::{allow_descriptors, connect_unix, descriptor_limit};

/// Past this many listeners for names that were looked up, the oldest is closed.
pub const LOOKED_UP_LISTENERS: usize = RANGE_PORTS + 256;
/// Descriptors that the network never takes, since the broker and the lifeline need some.
pub const SPARE_DESCRIPTORS: usize = 64;
const REMEMBERED_ATTEMPTS: usize = 1_000;
const PROXY_TIMEOUT: Duration = Duration::from_secs(5);

struct Route {
    forward: Forward,
    listener: Option<TcpListener>,
}

impl Route {
    fn name(&self) -> Option<&str> {
        Some(self.forward.tunnel.as_ref()?.rsplit_once(':')?.0)
    }
}

/// As `Host::is_this_machine`, for a host that is already in its usual form. Parsing a `Host` would
/// link the tables for international names into every sandbox.
fn is_this_machine(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

pub struct Listeners {
    pub proxy: PathBuf,
    pub name_server: Option<UdpSocket>,
    dns: Dns,
    range: NameRange,
    /// `mcp-run`, which binds low ports. `None` if the sandbox has no loopback of its own.
    binder: Option<UnixStream>,
    listed: Vec<Route>,
    looked_up: VecDeque<Route>,
    most_looked_up: usize,
    /// No address is used for two names.
    last_address: Ipv4Addr,
    /// Where the server has connected without a route. Each is reported once.
    unrouted: HashSet<SocketAddr>,
}

impl Listeners {
    pub fn open(
        forwards: Vec<Forward>,
        dns: Dns,
        range: NameRange,
        proxy: PathBuf,
        binder: Option<UnixStream>,
    ) -> Result<Self> {
        // The server inherits a raised limit, so it is raised only as far as the list needs.
        if binder.is_some() && forwards.len() > SPARE_DESCRIPTORS {
            let _ = allow_descriptors(forwards.len() + 2 * SPARE_DESCRIPTORS);
            let (ports, limit) = (forwards.len(), descriptor_limit());
            ensure!(
                ports + 2 * SPARE_DESCRIPTORS <= limit,
                "its `network` takes {ports} listeners, too many for the limit of {limit} open \
                 files; list fewer ports, or raise `ulimit -Hn`"
            );
        }
        if let Some(binder) = binder.as_ref().filter(|_| range != NameRange::Loopback) {
            binder::route_inside(binder).context(CANNOT_ROUTE)?;
        }
        let mut listed = Vec::new();
        for forward in forwards {
            let address = forward.listen;
            match binder.as_ref().map(|binder| listen(binder, address)).transpose() {
                // The kernel may have no IPv6, and clients then use the other address.
                Err(_) if address.is_ipv6() => {}
                bound => {
                    let listener = bound.with_context(|| {
                        format!(
                            "cannot listen on {address} inside; `proxy_only = true` does without it"
                        )
                    })?;
                    listed.push(Route { forward, listener });
                }
            }
        }
        // Without it, look-ups fail unlogged. That is no reason to keep a server from starting.
        let name_server = binder.as_ref().filter(|_| dns != Dns::Off);
        let name_server = name_server.and_then(|it| bind(it, SockType::Datagram, NAME_SERVER).ok());
        Ok(Self {
            proxy,
            name_server: name_server.map(UdpSocket::from),
            dns,
            range,
            binder,
            listed,
            looked_up: VecDeque::new(),
            most_looked_up: LOOKED_UP_LISTENERS,
            last_address: range.before_looked_up(),
            unrouted: HashSet::new(),
        })
    }

    pub fn has_loopback(&self) -> bool {
        self.binder.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0 && self.name_server.is_none()
    }

    /// How many listening sockets there are.
    pub fn count(&self) -> usize {
        if self.has_loopback() { self.listed.len() + self.looked_up.len() } else { 0 }
    }

    /// Leaves at least half of the free descriptors to connections.
    pub fn fit_within(&mut self, most_open: usize) {
        if self.has_loopback() {
            let free = most_open.saturating_sub(self.count() + SPARE_DESCRIPTORS);
            self.most_looked_up = LOOKED_UP_LISTENERS.min(free / 2);
        }
    }

    pub fn sockets(&self) -> impl Iterator<Item = (&TcpListener, &Forward)> {
        self.all().filter_map(|route| Some((route.listener.as_ref()?, &route.forward)))
    }

    pub fn route(&self, to: SocketAddr) -> Option<&Forward> {
        self.all().map(|route| &route.forward).find(|forward| forward.listen == to)
    }

    fn all(&self) -> impl Iterator<Item = &Route> {
        self.listed.iter().chain(&self.looked_up)
    }

    /// Answers one DNS query at the name server's socket, if one is waiting.
    pub fn answer_query(&mut self) -> Option<()> {
        let mut bytes = [0; 512];
        let (length, client) = self.name_server.as_ref()?.recv_from(&mut bytes).ok()?;
        let reply = self.reply_to(&bytes[..length])?;
        self.name_server.as_ref()?.send_to(&reply, client).ok().map(drop)
    }

    pub fn reply_to(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Query::parse(query)?;
        if !query.names_a_destination() {
            return Some(query.empty_reply());
        }
        if query.name.ends_with(SEARCH_DOMAIN) {
            return Some(query.reply(None));
        }
        let address = self.fixed_address(&query.name).or_else(|| self.address_for(&query.name));
        Some(query.reply(address))
    }

    /// What `/etc/hosts` says of a name, for a sandbox or a resolver that does not have that file.
    fn fixed_address(&self, name: &str) -> Option<Ipv4Addr> {
        let is_own = || gethostname().is_ok_and(|own| own.eq_ignore_ascii_case(name));
        let local = || (name == "localhost" || is_own()).then_some(Ipv4Addr::LOCALHOST);
        address_among(&self.listed, name).or_else(local)
    }

    /// An address at which the name's ports lead to the proxy; `None` if the name is refused.
    fn address_for(&mut self, name: &str) -> Option<Ipv4Addr> {
        let ports = self.ports_for(name).filter(|_| self.dns == Dns::Answer)?;
        let address = match address_among(&self.looked_up, name) {
            Some(known) => known,
            None => {
                let next = Ipv4Addr::from_bits(self.last_address.to_bits() + 1);
                self.last_address = Some(next).filter(|it| self.range.holds((*it).into()))?;
                next
            }
        };
        for port in ports {
            self.listen_for(name, SocketAddr::from((address, port)))?;
        }
        Some(address)
    }

    fn listen_for(&mut self, name: &str, at: SocketAddr) -> Option<()> {
        if self.route(at).is_none() {
            let forward = Forward { listen: at, tunnel: Some(format!("{name}:{}", at.port())) };
            let listener =
                self.binder.as_ref().map(|binder| listen(binder, at)).transpose().ok()?;
            self.looked_up.push_back(Route { forward, listener });
            self.looked_up.drain(..self.looked_up.len().saturating_sub(self.most_looked_up));
        }
        Some(())
    }

    /// Gets ready for a connection that the server is about to open. A name's address gets a
    /// route on that port, so that the proxy decides. Any other attempt is only reported.
    pub fn prepare_for(&mut self, to: SocketAddr) {
        if to.port() == 0 || self.route(to).is_some() {
            return;
        }
        let is_local = to.ip().is_loopback();
        if let Some(name) = self.name_at(to.ip()).map(str::to_owned) {
            self.listen_for(&name, to);
        } else if self.unrouted.len() < REMEMBERED_ATTEMPTS
            && self.unrouted.insert(to)
            && !(is_local && self.has_loopback() && is_served_inside(to.port()))
        {
            let target = if is_local { format!("localhost:{}", to.port()) } else { to.to_string() };
            self.ask_proxy("UNROUTED", &target);
        }
    }

    /// The name that an address stands for.
    fn name_at(&self, address: IpAddr) -> Option<&str> {
        let mut routes = self.all().filter(|route| route.forward.listen.ip() == address);
        routes.find_map(Route::name).filter(|name| !is_this_machine(name))
    }

    /// Puts the name back into a request to the proxy, if its client has looked that name up and
    /// asks for the address, which means nothing outside.
    pub fn with_name(&self, request: &[u8]) -> Option<Vec<u8>> {
        let (_, target) = request.split_at(memchr::memchr(b' ', request)? + 1);
        let schemes = [&b"http://"[..], b"https://"];
        let host = schemes.iter().find_map(|it| target.strip_prefix(*it)).unwrap_or(target);
        let (address, rest) = host.split_at(memchr::memchr3(b':', b'/', b' ', host)?);
        let name = self.name_at(str::from_utf8(address).ok()?.parse().ok()?)?;
        Some([&request[..request.len() - host.len()], name.as_bytes(), rest].concat())
    }

    /// The proxy answers these at once, and logs a refusal.
    fn ask_proxy(&self, method: &str, target: &str) -> Option<String> {
        let (mut proxy, mut answer) = (connect_unix(&self.proxy).ok()?, String::new());
        proxy.set_read_timeout(Some(PROXY_TIMEOUT)).ok()?;
        proxy.write_all(format!("{method} {target} HTTP/1.1\r\n\r\n").as_bytes()).ok()?;
        proxy.read_to_string(&mut answer).ok().map(|_| answer)
    }

    fn ports_for(&self, name: &str) -> Option<Vec<u16>> {
        let answer = (self.dns != Dns::Off).then(|| self.ask_proxy("LOOKUP", name))??;
        let ports = answer.strip_prefix("HTTP/1.1 200 OK\r\n\r\n")?;
        ports.split(' ').map(|port| port.parse().ok()).collect()
    }
}

fn address_among<'a>(routes: impl IntoIterator<Item = &'a Route>, name: &str) -> Option<Ipv4Addr> {
    let mut named = routes.into_iter().filter(|route| route.name() == Some(name));
    named.find_map(|route| match route.forward.listen.ip() {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    })
}

/// Whether a process of the sandbox listens on this port.
fn is_served_inside(port: u16) -> bool {
    let end = format!(":{port:04X}");
    let listens = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, "0A"] if local.ends_with(&end))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables.iter().flatten().any(|table| table.lines().any(listens))
}

fn listen(binder: &UnixStream, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = bind(binder, SockType::Stream, address)?;
    socket::listen(&socket, Backlog::MAXCONN)?;
    Ok(socket.into())
}

fn bind(binder: &UnixStream, kind: SockType, address: SocketAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let socket =
        socket::socket(family, kind, SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK, None)?;
    binder::bind_inside(binder, &socket, address)?;
    Ok(socket)
}
