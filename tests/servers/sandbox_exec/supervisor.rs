//! Runs a command under a seccomp filter that asks this process about some of its system calls.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc;
use std::{mem, thread};

use nix::errno::Errno;

use super::calls::{self, Call};
use super::model::Model;

/// Ends as the command does.
pub fn run(model: Model, command: &[OsString]) {
    // TERM is for the command, whose calls must be answered for as long as it runs.
    signal_hook::flag::register(libc::SIGTERM, std::sync::Arc::default()).unwrap();
    let (sender, receiver) = mpsc::channel();
    // A filter holds for the thread that installs it, and for its children.
    thread::spawn(move || answer_calls(receiver.recv().unwrap(), &model));
    sender.send(install_filter()).unwrap();

    let mut child = Command::new(&command[0]).args(&command[1..]).spawn().unwrap();
    // The real program becomes the command, and so keeps no copy of what that inherits.
    for number in 64..68 {
        // SAFETY: nothing in this program owns these.
        unsafe { libc::close(number) };
    }
    let status = child.wait().unwrap();
    std::process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap()));
}

fn install_filter() -> libc::c_int {
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for number in calls::watched() {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ, number as u32, 1));
        steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs().unwrap();
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the program is valid during the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) }).unwrap() as _
}

fn answer_calls(listener: libc::c_int, model: &Model) {
    loop {
        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut asked: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request fills this structure.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut asked) } != 0 {
            continue;
        }
        let call = Call { model, pid: asked.pid, arguments: asked.data.args };
        // A call that names no file is left to the kernel, which gives the usual error.
        let (error, flags) = match call.is_allowed(asked.data.nr.into()) {
            Some(false) => (-libc::EPERM, 0),
            _ => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let answer = libc::seccomp_notif_resp { id: asked.id, val: 0, error, flags };
        // SAFETY: the request reads this structure.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}
