//! Makes a range of addresses lead to a network namespace's own loopback.
//!
//! It adds a route and no address. With an IPv4 address on an interface, glibc would stop giving
//! `::1` for `localhost`.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, recv, sendto, socket,
};

const LOOPBACK_INDEX: u32 = 1;

/// A socket through which the routes of this process's network namespace are changed.
pub fn routing_socket() -> io::Result<OwnedFd> {
    let (flags, protocol) = (SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute);
    Ok(socket(AddressFamily::Netlink, SockType::Raw, flags, protocol)?)
}

/// Does what `ip route add local FIRST.0.0.0/8 dev lo` does, in the namespace of `routing`.
pub fn add_local_route(routing: &OwnedFd, first_octet: u8) -> io::Result<()> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let attribute = |kind: u16, value: [u8; 4]| {
        [&8_u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
    };
    // `struct nlmsghdr` after its length, `struct rtmsg`, and two attributes.
    let rest = [
        &libc::RTM_NEWROUTE.to_ne_bytes()[..],
        &flags.to_ne_bytes(),
        &[0; 8],
        &[libc::AF_INET as u8, 8, 0, 0],
        &[libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL],
        &[0; 4],
        &attribute(libc::RTA_DST, [first_octet, 0, 0, 0]),
        &attribute(libc::RTA_OIF, LOOPBACK_INDEX.to_ne_bytes()),
    ]
    .concat();
    let message = [&(4 + rest.len() as u32).to_ne_bytes()[..], &rest].concat();
    // With the kernel named as the receiver, the sender's capabilities count, not the opener's.
    sendto(routing.as_raw_fd(), &message, &NetlinkAddr::new(0, 0), MsgFlags::empty())?;

    // `struct nlmsgerr`, whose error follows the header's four words.
    let mut words = [[0; 4]; 5];
    recv(routing.as_raw_fd(), words.as_flattened_mut(), MsgFlags::MSG_DONTWAIT)?;
    match i32::from_ne_bytes(words[4]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
