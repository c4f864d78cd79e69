//! The system-call filter: an allow-list, with some calls left to the [`super::broker`].

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;

use libc::c_long;
use nix::errno::Errno::{
    EAFNOSUPPORT, EBUSY, ENETUNREACH, ENOPROTOOPT, ENOSYS, ENOTTY, EOPNOTSUPP, EPERM,
};

use super::bpf::Action::{self, Allow, AskBroker, Refuse, Skip};
use super::bpf::Test::{HasAnyBit, HasSocketType, IsOneOf};
use super::bpf::{Program, Rule};
use super::syscalls::{self, older};

const NEW_NAMESPACES: u32 = (libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP) as u32;
const SET_ID: u32 = libc::S_ISUID | libc::S_ISGID;
const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR) as u32;

/// The socket families allowed in namespaces. `AF_VSOCK` is left out, since it crosses them.
const FAMILIES: &[i32] = &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

const TYPING_IOCTLS: &[i32] = &[libc::TIOCSTI as i32, libc::TIOCLINUX as i32];

/// The ioctls allowed without namespaces. Others can change a file that is only readable, or have
/// the kernel signal another process.
const PLAIN_IOCTLS: &[i32] = &[
    libc::FIONREAD as i32,
    libc::FIONBIO as i32,
    libc::FIOCLEX as i32,
    libc::FIONCLEX as i32,
    libc::TCGETS as i32,
    libc::TCGETS2 as i32,
    libc::TCSETS as i32,
    libc::TCSETSW as i32,
    libc::TIOCGWINSZ as i32,
    libc::TIOCGPGRP as i32,
];

/// The `fcntl` commands that have the kernel send signals. `libc` names neither `F_SETSIG` (10)
/// nor `F_SETOWN_EX` (15) on every target.
const SIGNALLING_FCNTLS: &[i32] = &[libc::F_SETOWN, 10, 15, libc::F_SETLEASE, libc::F_NOTIFY];

/// What a sandbox needs beside the plain allow-list.
#[derive(Clone, Copy)]
pub struct Needs {
    pub in_namespaces: bool,
    /// Without a broker, every call that would wait for it is refused.
    pub has_broker: bool,
    /// Every change of mode or time waits for the broker. A change to a set-id mode always does.
    pub modes: bool,
    /// So does every call that makes a name.
    pub names: bool,
    /// So does every call that could make a log, or a folder for logs.
    pub logs: bool,
    /// So does `connect`. Without namespaces, so do the calls that make and name an IP socket.
    pub sockets: bool,
    /// So does every signal.
    pub signals: bool,
}

pub struct Filter {
    program: Program,
    has_broker: bool,
}

impl Filter {
    pub fn new(needs: Needs) -> io::Result<Self> {
        let ask = if needs.has_broker { AskBroker } else { Refuse(EPERM) };
        let mut table = Table(BTreeMap::new());
        table.add_common(needs, ask);
        if needs.in_namespaces {
            table.add_for_namespaces()
        } else {
            table.add_for_no_namespaces()
        }
        if needs.sockets {
            table.set(&[libc::SYS_connect], ask);
        }
        if needs.sockets && !needs.in_namespaces {
            table.broker_sockets(ask);
        }
        if needs.signals {
            table.broker_signals(ask);
        }
        Ok(Self { program: Program::compile(&table.0)?, has_broker: needs.has_broker })
    }

    /// Installs the filter, and gives the listener for the broker if there is one.
    pub(super) fn install(&self) -> io::Result<Option<OwnedFd>> {
        match self.has_broker {
            true => self.program.install_with_listener().map(Some),
            false => self.program.install().map(|()| None),
        }
    }
}

struct Table(BTreeMap<c_long, Rule>);

impl Table {
    fn set(&mut self, calls: &[c_long], action: Action) {
        calls.iter().for_each(|call| self.rule(*call, Rule::always(action)));
    }

    fn rule(&mut self, call: c_long, rule: Rule) {
        self.0.insert(call, rule);
    }

    fn add_common(&mut self, needs: Needs, ask: Action) {
        let ask_if = |is_asked| if is_asked { ask } else { Allow };
        let refuse_bits = |action, index, bits, errno| {
            Rule::always(action).unless(&[HasAnyBit(index, bits)], Refuse(errno))
        };
        self.set(syscalls::ALWAYS, Allow);
        self.set(older::ALWAYS, Allow);
        self.set(syscalls::SIGNALS, Allow);
        self.set(syscalls::PIDFDS, Allow);
        self.rule(libc::SYS_clone, refuse_bits(Allow, 0, NEW_NAMESPACES, EPERM));
        // If the broker were gone, a listener of the server's own could allow what it was asked.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;
        self.rule(libc::SYS_seccomp, refuse_bits(Allow, 1, listener, EBUSY));

        self.set(&[libc::SYS_utimensat], ask_if(needs.modes));
        for &(call, mode) in syscalls::CHMODS {
            let rule = Rule::always(ask_if(needs.modes));
            self.rule(call, rule.unless(&[HasAnyBit(mode, SET_ID)], ask));
        }
        let (making, logging) = (ask_if(needs.names), ask_if(needs.names || needs.logs));
        self.set(syscalls::MAKE_FOLDERS, logging);
        self.set(syscalls::MAKE_NAMES, making);
        self.set(older::MAKE_NAMES, making);
        for &(call, mode, flags) in syscalls::MAKE_FILES {
            let rule = match flags {
                Some(flags) => refuse_bits(Allow, mode, SET_ID, EPERM)
                    .unless(&[HasAnyBit(flags, libc::O_CREAT as u32)], logging)
                    .unless(&[HasAnyBit(flags, WRITING)], making),
                None => refuse_bits(making, mode, SET_ID, EPERM),
            };
            self.rule(call, rule);
        }
    }

    fn add_for_namespaces(&mut self) {
        self.set(syscalls::IN_NAMESPACES, Allow);
        self.set(older::IN_NAMESPACES, Allow);
        self.set(syscalls::ON_A_PROCESS, Allow);
        self.set(syscalls::ATTRIBUTES, Allow);
        let socket = Rule::always(Refuse(EAFNOSUPPORT)).unless(&[IsOneOf(0, FAMILIES)], Allow);
        self.rule(libc::SYS_socket, socket);
        let ioctl = Rule::always(Allow).unless(&[IsOneOf(1, TYPING_IOCTLS)], Refuse(EPERM));
        self.rule(libc::SYS_ioctl, ioctl);
    }

    fn add_for_no_namespaces(&mut self) {
        for &call in syscalls::ON_A_PROCESS {
            self.rule(call, Rule::always(Refuse(EPERM)).unless(&[IsOneOf(0, &[0])], Allow));
        }
        // Programs that copy attributes go on after this error, as on a file system without any.
        self.set(syscalls::ATTRIBUTES, Refuse(EOPNOTSUPP));
        // One end of a datagram pair could send to any socket of the host.
        let connected = [
            IsOneOf(0, &[libc::AF_UNIX]),
            HasSocketType(1, &[libc::SOCK_STREAM, libc::SOCK_SEQPACKET]),
        ];
        self.rule(libc::SYS_socketpair, Rule::always(Refuse(EPERM)).unless(&connected, Allow));
        let ioctl = Rule::always(Refuse(ENOTTY)).unless(&[IsOneOf(1, PLAIN_IOCTLS)], Allow);
        self.rule(libc::SYS_ioctl, ioctl);
    }

    /// Lets the broker give Unix pairs in place of TCP and UDP sockets.
    fn broker_sockets(&mut self, ask: Action) {
        let tcp_or_udp = [
            IsOneOf(0, &[libc::AF_INET, libc::AF_INET6]),
            HasSocketType(1, &[libc::SOCK_STREAM, libc::SOCK_DGRAM]),
            IsOneOf(2, &[0, libc::IPPROTO_TCP, libc::IPPROTO_UDP]),
        ];
        self.rule(libc::SYS_socket, Rule::always(Refuse(EPERM)).unless(&tcp_or_udp, ask));
        self.set(&[libc::SYS_getsockname, libc::SYS_getpeername], ask);
        // A pair has no such options, and clients give up if they cannot set them.
        let of_ip = IsOneOf(1, &[libc::IPPROTO_IP, libc::IPPROTO_IPV6, libc::IPPROTO_TCP]);
        self.rule(libc::SYS_setsockopt, Rule::always(Allow).unless(&[of_ip], Skip));
        // Some read this one back. For the others, they know the error of an older kernel.
        let no_delay = [IsOneOf(1, &[libc::IPPROTO_TCP]), IsOneOf(2, &[libc::TCP_NODELAY])];
        let get = Rule::always(Allow).unless(&no_delay, ask).unless(&[of_ip], Refuse(ENOPROTOOPT));
        self.rule(libc::SYS_getsockopt, get);
        // A pair ignores the address, and the sender would wait for an answer that never comes.
        let send = Rule::always(Allow).unless(&[HasAnyBit(5, !0)], Refuse(ENETUNREACH));
        self.rule(libc::SYS_sendto, send);
    }

    fn broker_signals(&mut self, ask: Action) {
        self.set(syscalls::SIGNALS, ask);
        self.set(syscalls::PIDFDS, Refuse(ENOSYS));
        // On a terminal, `O_ASYNC` alone signals the foreground process group.
        let is_async = [IsOneOf(1, &[libc::F_SETFL]), HasAnyBit(2, libc::O_ASYNC as u32)];
        let fcntl = Rule::always(Allow)
            .unless(&[IsOneOf(1, SIGNALLING_FCNTLS)], Refuse(EPERM))
            .unless(&is_async, Refuse(EPERM));
        self.rule(libc::SYS_fcntl, fcntl);
    }
}
