//! The system-call filter: an allow-list, compiled to a binary search.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET,
    BPF_W, c_long, sock_filter,
};
use nix::errno::Errno;

use super::syscalls::{self, older};

/// The kernel's `AUDIT_ARCH_*`. A call made through another ABI, as 32-bit code does, is refused.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};

const NEW_NAMESPACES: u32 = (libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP) as u32;

/// The allowed socket families. `AF_VSOCK` is left out, since it crosses network namespaces.
const FAMILIES: &[u32] =
    &[libc::AF_UNIX as u32, libc::AF_INET as u32, libc::AF_INET6 as u32, libc::AF_NETLINK as u32];

/// The socket pairs allowed without namespaces. A datagram pair could send to any host socket.
const CONNECTED_TYPES: &[u32] = &[libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];

const TYPING_IOCTLS: &[u32] = &[libc::TIOCSTI as u32, libc::TIOCLINUX as u32];

/// The ioctls allowed without namespaces. Others can change a file that is only readable.
const PLAIN_IOCTLS: &[u32] = &[
    libc::FIONREAD as u32,
    libc::FIONBIO as u32,
    libc::FIOCLEX as u32,
    libc::FIONCLEX as u32,
    libc::TCGETS as u32,
    libc::TCGETS2 as u32,
    libc::TCSETS as u32,
    libc::TCSETSW as u32,
    libc::TIOCGWINSZ as u32,
    libc::TIOCGPGRP as u32,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Allow,
    Refuse(Errno),
    AskBroker,
    /// Decided by the first of these arguments that has any of its bits set: index, bits, action.
    ByBits([Option<(u32, u32, u32)>; 2], u32),
    /// Decided by whether the masked low half of an argument is among `values`.
    ByArgument {
        index: u32,
        mask: u32,
        values: &'static [u32],
        among: u32,
        other: u32,
    },
}

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const ASK: u32 = libc::SECCOMP_RET_USER_NOTIF;
const SET_ID: u32 = libc::S_ISUID | libc::S_ISGID;
const WRITING: u32 = (libc::O_CREAT | libc::O_WRONLY | libc::O_RDWR) as u32;

const fn refuse(errno: Errno) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn only(index: u32, mask: u32, values: &'static [u32], errno: Errno) -> Rule {
    Rule::ByArgument { index, mask, values, among: ALLOW, other: refuse(errno) }
}

pub struct Filter {
    program: Vec<sock_filter>,
    needs_broker: bool,
    /// The same filter, for when no broker can be told of connections.
    unwatched: Option<Vec<sock_filter>>,
}

impl Filter {
    /// A change to a set-id mode always waits for the [`super::broker`]. With `brokered`, so does
    /// every change of mode or time, and with `checks_names`, every call that makes a name. With
    /// `watches`, the broker is told of each `connect`.
    pub fn new(
        in_namespaces: bool,
        brokered: bool,
        checks_names: bool,
        watches: bool,
    ) -> io::Result<Self> {
        let architecture = ARCHITECTURE.ok_or_else(|| {
            io::Error::other("there is a system-call filter only for x86-64 and AArch64")
        })?;
        let start = [
            load(4),
            jump(BPF_JEQ, architecture, 1, 0),
            statement(BPF_RET, refuse(Errno::ENOSYS)),
            load(0),
        ];
        let compile = |table: &_| [&start[..], &search(&ranges(table))].concat();
        let mut table = rules(in_namespaces, brokered, checks_names);
        let unwatched = (watches && in_namespaces).then(|| compile(&table));
        if unwatched.is_some() {
            table.insert(libc::SYS_connect, Rule::AskBroker);
        }
        Ok(Self { program: compile(&table), needs_broker: brokered || checks_names, unwatched })
    }

    /// Installs the filter, and gives the listener for the broker if there is one.
    pub(super) fn install(&self) -> io::Result<Option<OwnedFd>> {
        let install = |code: &[sock_filter], flags: libc::c_ulong| {
            let program =
                libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
            // SAFETY: `program` points at as many instructions as it says, and the kernel copies them.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            })
        };
        match install(&self.program, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
            // An outer sandbox has the only listener. Without one, set-id modes just fail.
            Err(Errno::EBUSY) if !self.needs_broker => {
                Ok(install(self.unwatched.as_ref().unwrap_or(&self.program), 0).map(|_| None)?)
            }
            // SAFETY: with that flag, the result is a new descriptor.
            listener => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener? as RawFd) })),
        }
    }
}

fn rules(in_namespaces: bool, brokered: bool, checks_names: bool) -> BTreeMap<c_long, Rule> {
    let mut table = BTreeMap::new();
    let mut set = |calls: &[c_long], rule| table.extend(calls.iter().map(|n| (*n, rule)));
    set(syscalls::ALWAYS, Rule::Allow);
    set(older::ALWAYS, Rule::Allow);
    set(&[libc::SYS_clone], only(0, NEW_NAMESPACES, &[0], Errno::EPERM));
    let ask_if = |is_asked| if is_asked { Rule::AskBroker } else { Rule::Allow };
    set(&[libc::SYS_utimensat], ask_if(brokered));
    for &(call, mode) in syscalls::CHMODS {
        let otherwise = if brokered { ASK } else { ALLOW };
        set(&[call], Rule::ByBits([Some((mode, SET_ID, ASK)), None], otherwise));
    }
    set(syscalls::MAKE_NAMES, ask_if(checks_names));
    set(older::MAKE_NAMES, ask_if(checks_names));
    for &(call, mode, flags) in syscalls::MAKE_FILES {
        let making = if checks_names { ASK } else { ALLOW };
        let tests =
            [Some((mode, SET_ID, refuse(Errno::EPERM))), flags.map(|at| (at, WRITING, making))];
        set(&[call], Rule::ByBits(tests, if flags.is_some() { ALLOW } else { making }));
    }
    if in_namespaces {
        set(syscalls::IN_NAMESPACES, Rule::Allow);
        set(older::IN_NAMESPACES, Rule::Allow);
        set(syscalls::ON_A_PROCESS, Rule::Allow);
        set(syscalls::ATTRIBUTES, Rule::Allow);
        set(&[libc::SYS_socket], only(0, !0, FAMILIES, Errno::EAFNOSUPPORT));
        let (values, among) = (TYPING_IOCTLS, refuse(Errno::EPERM));
        let no_typing = Rule::ByArgument { index: 1, mask: !0, values, among, other: ALLOW };
        set(&[libc::SYS_ioctl], no_typing);
    } else {
        set(syscalls::ON_A_PROCESS, only(0, !0, &[0], Errno::EPERM));
        // Programs that copy attributes go on after this error, as on a file system without any.
        set(syscalls::ATTRIBUTES, Rule::Refuse(Errno::EOPNOTSUPP));
        set(&[libc::SYS_socketpair], only(1, 0xf, CONNECTED_TYPES, Errno::EPERM));
        set(&[libc::SYS_ioctl], only(1, !0, PLAIN_IOCTLS, Errno::ENOTTY));
    }
    table
}

/// Merges the table into ranges: each rule, with the first call number that it applies to.
fn ranges(table: &BTreeMap<c_long, Rule>) -> Vec<(u32, Rule)> {
    let past_the_last = table.keys().last().map_or(0, |last| last + 1);
    let rule_of = |number| {
        // Programs fall back from a recent call, such as `clone3` or io_uring, if it seems missing.
        let is_recent = number >= syscalls::FIRST_SHARED_NUMBER;
        let errno = if is_recent { Errno::ENOSYS } else { Errno::EPERM };
        (number as u32, table.get(&number).copied().unwrap_or(Rule::Refuse(errno)))
    };
    let mut ranges: Vec<_> = (0..=past_the_last).map(rule_of).collect();
    ranges.dedup_by_key(|(_, rule)| *rule);
    ranges
}

fn search(ranges: &[(u32, Rule)]) -> Vec<sock_filter> {
    if let [(_, rule)] = ranges {
        return decide(*rule);
    }
    let (low, high) = ranges.split_at(ranges.len() / 2);
    let below = search(low);
    let skip = match u8::try_from(below.len()) {
        Ok(length) => vec![jump(BPF_JGE, high[0].0, length, 0)],
        Err(_) => {
            vec![jump(BPF_JGE, high[0].0, 0, 1), statement(BPF_JMP | BPF_JA, below.len() as u32)]
        }
    };
    [skip, below, search(high)].concat()
}

fn decide(rule: Rule) -> Vec<sock_filter> {
    let finish = |action| statement(BPF_RET, action);
    match rule {
        Rule::Allow => vec![finish(ALLOW)],
        Rule::Refuse(errno) => vec![finish(refuse(errno))],
        Rule::AskBroker => vec![finish(ASK)],
        Rule::ByBits(tests, otherwise) => {
            let test = |(index, bits, action): (u32, u32, u32)| {
                [load(16 + 8 * index), jump(BPF_JSET, bits, 0, 1), finish(action)]
            };
            tests.into_iter().flatten().flat_map(test).chain([finish(otherwise)]).collect()
        }
        Rule::ByArgument { index, mask, values, among, other } => {
            let mut code = vec![load(16 + 8 * index), statement(BPF_ALU | BPF_AND, mask)];
            let distances = (1..=values.len() as u8).rev();
            code.extend(values.iter().zip(distances).map(|(v, far)| jump(BPF_JEQ, *v, far, 0)));
            code.extend([finish(other), finish(among)]);
            code
        }
    }
}

/// Loads a word of `struct seccomp_data`.
fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: (code | BPF_K) as u16, jt: 0, jf: 0, k }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(BPF_JMP | test, k) }
}
