//! Compiles a table of rules on system calls to a binary search, and installs it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET,
    BPF_W, c_long, c_ulong, sock_filter,
};
use nix::errno::Errno;

use super::syscalls::FIRST_SHARED_NUMBER;

/// The kernel's `AUDIT_ARCH_*`. A call made through another ABI, as 32-bit code does, is refused.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allow,
    Refuse(Errno),
    /// The call returns 0 and does nothing.
    Skip,
    AskBroker,
}

/// A test on the low half of the argument with this index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    HasAnyBit(u32, u32),
    IsOneOf(u32, &'static [i32]),
    /// The same as `IsOneOf`, for the type of a socket without its flags.
    HasSocketType(u32, &'static [i32]),
}

/// The action of the first case whose tests all hold, or `otherwise` if there is none.
#[derive(Clone, PartialEq, Eq)]
pub struct Rule {
    cases: Vec<(Vec<Test>, Action)>,
    otherwise: Action,
}

impl Rule {
    pub fn always(otherwise: Action) -> Self {
        Self { cases: Vec::new(), otherwise }
    }

    pub fn unless(mut self, tests: &[Test], action: Action) -> Self {
        self.cases.push((tests.to_vec(), action));
        self
    }
}

pub struct Program(Vec<sock_filter>);

impl Program {
    /// A call that is not in the table is refused.
    pub fn compile(table: &BTreeMap<c_long, Rule>) -> io::Result<Self> {
        let architecture = ARCHITECTURE.ok_or_else(|| {
            io::Error::other("there is a system-call filter only for x86-64 and AArch64")
        })?;
        let other_abi = finish(Action::Refuse(Errno::ENOSYS));
        let start = [load(4), jump(BPF_JEQ, architecture, 1, 0), other_abi, load(0)];
        Ok(Self([&start[..], &search(&ranges(table))].concat()))
    }

    pub fn install(&self) -> io::Result<()> {
        Ok(self.install_with(0).map(drop)?)
    }

    /// Installs the program, and gives the listener on which the broker receives calls.
    pub fn install_with_listener(&self) -> io::Result<OwnedFd> {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // Without this flag of Linux 5.19, a signal restarts a call that the broker is carrying out.
        let listener = match self.install_with(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        {
            Err(Errno::EINVAL) => self.install_with(flags),
            outcome => outcome,
        };
        // SAFETY: with these flags, the result is a new descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(listener? as RawFd) })
    }

    fn install_with(&self, flags: c_ulong) -> nix::Result<c_long> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: `program` points at as many instructions as it says, and the kernel copies them.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        })
    }
}

/// False if a filter that this process is under has the only listener that the kernel allows.
pub fn can_have_listener() -> bool {
    // SAFETY: the call takes and gives plain numbers.
    let has_no_filter = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } == 0;
    // The trial's filter stays and allows everything. Its listener is closed, which frees the place.
    has_no_filter || Program(vec![finish(Action::Allow)]).install_with_listener().is_ok()
}

/// Merges the table into ranges: each rule, with the first call number that it applies to.
fn ranges(table: &BTreeMap<c_long, Rule>) -> Vec<(u32, Rule)> {
    let past_the_last = table.keys().last().map_or(0, |last| last + 1);
    let rule_of = |number| {
        // Programs fall back from a recent call, such as `clone3` or io_uring, if it seems missing.
        let errno = if number >= FIRST_SHARED_NUMBER { Errno::ENOSYS } else { Errno::EPERM };
        let rule = table.get(&number).cloned();
        (number as u32, rule.unwrap_or(Rule::always(Action::Refuse(errno))))
    };
    let mut ranges: Vec<_> = (0..=past_the_last).map(rule_of).collect();
    ranges.dedup_by(|(_, later), (_, earlier)| later == earlier);
    ranges
}

fn search(ranges: &[(u32, Rule)]) -> Vec<sock_filter> {
    if let [(_, rule)] = ranges {
        let cases = rule.cases.iter().flat_map(|(tests, action)| {
            tests.iter().rfold(vec![finish(*action)], |rest, test| guard(*test, rest))
        });
        return cases.chain([finish(rule.otherwise)]).collect();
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

/// Puts a test before `rest`, which is jumped over if the test fails.
fn guard(test: Test, rest: Vec<sock_filter>) -> Vec<sock_filter> {
    let (argument, past) = (|index| load(16 + 8 * index), rest.len() as u8);
    let (mut code, values) = match test {
        Test::HasAnyBit(index, bits) => {
            (vec![argument(index), jump(BPF_JSET, bits, 0, past)], &[][..])
        }
        Test::IsOneOf(index, values) => (vec![argument(index)], values),
        Test::HasSocketType(index, values) => {
            (vec![argument(index), statement(BPF_ALU | BPF_AND, 0xf)], values)
        }
    };
    for (value, left) in values.iter().zip((0..values.len() as u8).rev()) {
        code.push(jump(BPF_JEQ, *value as u32, left, if left == 0 { past } else { 0 }));
    }
    [code, rest].concat()
}

fn finish(action: Action) -> sock_filter {
    let verdict = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Refuse(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Action::Skip => libc::SECCOMP_RET_ERRNO,
        Action::AskBroker => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET, verdict)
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
