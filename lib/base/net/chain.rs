//! Asking the user's proxy for a tunnel, in HTTP or SOCKS 5.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Host, Proxy};
use crate::base::input_limits::KIB;

const TIMEOUT: Duration = Duration::from_secs(20);
const REPLY_BYTES: usize = 16 * KIB;
const LOGIN_HINT: &str = "as NAME:PASSWORD@HOST in its URL";

/// Asks the proxy for a tunnel to `host`. It reads only the proxy's answer, since later bytes
/// belong to the tunnel.
pub fn open_tunnel(stream: &TcpStream, proxy: &Proxy, host: &Host, port: u16) -> Result<()> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    match proxy.is_socks {
        true => by_socks(stream, proxy, host, port)?,
        false => by_http(stream, proxy, host, port)?,
    }
    Ok(stream.set_read_timeout(None)?)
}

fn by_http(mut stream: &TcpStream, proxy: &Proxy, host: &Host, port: u16) -> Result<()> {
    let mut request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n");
    if let Some(authorization) = proxy.authorization() {
        request += &format!("Proxy-Authorization: {authorization}\r\n");
    }
    stream.write_all((request + "\r\n").as_bytes())?;

    let mut reply = Vec::new();
    while !reply.ends_with(b"\n\r\n") && !reply.ends_with(b"\n\n") && reply.len() < REPLY_BYTES {
        reply.extend(take::<1>(stream)?);
    }
    let status = reply.strip_prefix(b"HTTP/1.").and_then(|rest| rest.get(2..5));
    match status.and_then(|digits| str::from_utf8(digits).ok()?.parse::<u16>().ok()) {
        Some(200..300) if reply.len() < REPLY_BYTES => Ok(()),
        Some(407) => bail!("it wants a name and password (407), {LOGIN_HINT}"),
        Some(status) => bail!("it answered {status}"),
        None => bail!("it does not speak HTTP"),
    }
}

/// Opens a SOCKS 5 tunnel (RFC 1928, with the login of RFC 1929). The proxy resolves the name.
fn by_socks(mut stream: &TcpStream, proxy: &Proxy, host: &Host, port: u16) -> Result<()> {
    let counted = |bytes: &[u8]| -> Result<Vec<u8>> {
        Ok([&[u8::try_from(bytes.len()).context("a name or password is too long")?], bytes]
            .concat())
    };
    stream.write_all(if proxy.login().is_some() { &[5, 2, 0, 2] } else { &[5, 1, 0] })?;
    match (take(stream)?, proxy.login()) {
        ([5, 0], _) => {}
        ([5, 2], Some((name, password))) => {
            stream.write_all(&[vec![1], counted(name)?, counted(password)?].concat())?;
            ensure!(take::<2>(stream)?[1] == 0, "it refused the name and password");
        }
        ([5, _], _) => bail!("it wants a name and password, {LOGIN_HINT}"),
        _ => bail!("it does not speak SOCKS 5"),
    }

    let (kind, address) = match host {
        Host::Address(IpAddr::V4(address)) => (1, address.octets().to_vec()),
        Host::Wildcard(_) => bail!("{host} is no single host"),
        Host::Name(name) => (3, counted(name.as_bytes())?),
        Host::Address(IpAddr::V6(address)) => (4, address.octets().to_vec()),
    };
    stream.write_all(&[&[5, 1, 0, kind], &address[..], &port.to_be_bytes()].concat())?;
    let address_bytes = match take(stream)? {
        [5, 0, _, 1] => 4,
        [5, 0, _, 3] => take::<1>(stream)?[0].into(),
        [5, 0, _, 4] => 16,
        [_, code, ..] => bail!("it answered with the SOCKS code {code}"),
    };
    io::copy(&mut stream.take(address_bytes + 2), &mut io::sink())?;
    Ok(())
}

fn take<const N: usize>(mut stream: &TcpStream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).context("it gave no answer")?;
    Ok(bytes)
}
