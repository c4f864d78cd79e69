//! The sockets on which the sandbox's loopback leads to the proxy.
//!
//! Listed names have theirs from the start. Any other name gets them at its DNS query, if the proxy
//! says that it may be tried. That grants nothing: the proxy still judges each connection.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType};

use super::attempts;
use super::dns::Query;
use crate::base::net::{Host, RANGE_PORTS};
use crate::enforce::sandbox::control::{Dns, Forward};
use crate::enforce::sandbox::low_ports;
use crate::enforce::sandbox::network::NAME_SERVER;

/// Names that are looked up get the addresses after this one. No address is used for two names.
const LOOKED_UP_ADDRESSES: Ipv4Addr = Ipv4Addr::new(127, 78, 0, 0);
/// Past this many listeners for names that were looked up, the oldest is closed.
pub const LOOKED_UP_LISTENERS: usize = RANGE_PORTS + 256;
const REMEMBERED_ATTEMPTS: usize = 1_000;
const PROXY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Listeners {
    pub proxy: PathBuf,
    pub name_server: Option<UdpSocket>,
    dns: Dns,
    /// `mcp-run`, which binds low ports.
    binder: UnixStream,
    listed: Vec<(TcpListener, Forward)>,
    looked_up: VecDeque<(String, (TcpListener, Forward))>,
    last_address: Ipv4Addr,
    /// Where the server has connected without a listener of ours. Each is reported once.
    unrouted: HashSet<SocketAddr>,
}

impl Listeners {
    pub fn open(
        forwards: Vec<Forward>,
        dns: Dns,
        proxy: PathBuf,
        binder: UnixStream,
    ) -> Result<Self> {
        // The server inherits a raised limit, so it is raised only for ranges that need it.
        if forwards.len() > RANGE_PORTS / 2 {
            let _ = crate::os::socket::allow_descriptors(forwards.len() + RANGE_PORTS);
        }
        let mut listed = Vec::new();
        for forward in forwards {
            let address = forward.listen;
            match listen(&binder, address) {
                // The kernel may have no IPv6, and clients then use the other address.
                Err(_) if address.is_ipv6() => {}
                bound => listed.push((
                    bound.with_context(|| {
                        format!(
                            "cannot listen on {address} inside; `proxy_only = true` does without it"
                        )
                    })?,
                    forward,
                )),
            }
        }
        // Without it, look-ups fail unlogged. That is no reason to keep a server from starting.
        let name_server = (dns != Dns::Off).then(|| bind(&binder, SockType::Datagram, NAME_SERVER));
        let name_server = name_server.and_then(Result::ok).map(UdpSocket::from);
        let (looked_up, last_address) = (VecDeque::new(), LOOKED_UP_ADDRESSES);
        Ok(Self {
            proxy,
            name_server,
            dns,
            binder,
            listed,
            looked_up,
            last_address,
            unrouted: HashSet::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.name_server.is_none()
    }

    pub fn all(&self) -> impl Iterator<Item = &(TcpListener, Forward)> {
        self.listed.iter().chain(self.looked_up.iter().map(|(_, listener)| listener))
    }

    /// Answers one DNS query, if one is waiting.
    pub fn answer_query(&mut self) -> Option<()> {
        let mut bytes = [0; 512];
        let (length, client) = self.name_server.as_ref()?.recv_from(&mut bytes).ok()?;
        let query = Query::parse(&bytes[..length])?;
        let reply = match query.names_a_destination() {
            true => query.reply(self.address_for(&query.name)),
            false => query.empty_reply(),
        };
        self.name_server.as_ref()?.send_to(&reply, client).ok().map(drop)
    }

    /// An address at which the name's ports lead to the proxy; `None` if the name is refused.
    fn address_for(&mut self, name: &str) -> Option<Ipv4Addr> {
        let ports = self.ports_for(name).filter(|_| self.dns == Dns::Answer)?;
        let known = self.looked_up.iter().find(|(known, _)| known == name);
        let address = match known.map(|(_, (_, forward))| forward.listen) {
            Some(SocketAddr::V4(known)) => *known.ip(),
            _ => {
                let next = Ipv4Addr::from_bits(self.last_address.to_bits() + 1);
                self.last_address = Some(next).filter(Ipv4Addr::is_loopback)?;
                next
            }
        };
        for port in ports {
            self.listen_for(name, SocketAddr::from((address, port)))?;
        }
        Some(address)
    }

    fn listen_for(&mut self, name: &str, at: SocketAddr) -> Option<()> {
        if self.all().all(|(_, forward)| forward.listen != at) {
            let forward = Forward { listen: at, tunnel: Some(format!("{name}:{}", at.port())) };
            self.looked_up.push_back((name.into(), (listen(&self.binder, at).ok()?, forward)));
            self.looked_up.drain(..self.looked_up.len().saturating_sub(LOOKED_UP_LISTENERS));
        }
        Some(())
    }

    /// Gets ready for a connection that the server is about to open. A name's address gets a
    /// listener on that port, so that the proxy decides. Any other attempt is only reported.
    pub fn prepare_for(&mut self, to: SocketAddr) {
        if to.port() == 0 || self.all().any(|(_, forward)| forward.listen == to) {
            return;
        }
        let is_local = to.ip().is_loopback() || to.ip().is_unspecified();
        let mut at_address = self.all().filter(|(_, forward)| forward.listen.ip() == to.ip());
        let name =
            at_address.find_map(|(_, it)| Some(it.tunnel.as_ref()?.rsplit_once(':')?.0.to_owned()));
        drop(at_address);
        if let Some(name) =
            name.filter(|name| name.parse().is_ok_and(|it: Host| !it.is_this_machine()))
        {
            self.listen_for(&name, to);
        } else if self.unrouted.len() < REMEMBERED_ATTEMPTS
            && self.unrouted.insert(to)
            && !(is_local && attempts::is_served_inside(to.port()))
        {
            let target = if is_local { format!("localhost:{}", to.port()) } else { to.to_string() };
            self.ask_proxy("UNROUTED", &target);
        }
    }

    /// The proxy answers these at once, and logs a refusal.
    fn ask_proxy(&self, method: &str, target: &str) -> Option<String> {
        let (mut proxy, mut answer) = (UnixStream::connect(&self.proxy).ok()?, String::new());
        proxy.set_read_timeout(Some(PROXY_TIMEOUT)).ok()?;
        proxy.write_all(format!("{method} {target} HTTP/1.1\r\n\r\n").as_bytes()).ok()?;
        proxy.read_to_string(&mut answer).ok().map(|_| answer)
    }

    fn ports_for(&self, name: &str) -> Option<Vec<u16>> {
        let answer = self.ask_proxy("LOOKUP", name)?;
        let ports = answer.strip_prefix("HTTP/1.1 200 OK\r\n\r\n")?;
        ports.split(' ').map(|port| port.parse().ok()).collect()
    }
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
    low_ports::bind_inside(binder, &socket, address)?;
    Ok(socket)
}
