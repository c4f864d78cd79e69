//! A client that does as little as it can, so that it is the server's side that is measured.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use crate::samples::milliseconds;
use crate::statistics::median;
use crate::support::descendants;

const CALLS: usize = 300;

/// Does the work with this thread, and every process that it starts, held to one core. That takes
/// the scheduler's choices out of a comparison.
pub fn on_one_core<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    {
        use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
        let (this, mut one) = (nix::unistd::Pid::from_raw(0), CpuSet::new());
        let all = sched_getaffinity(this).unwrap();
        one.set(sched_getcpu().unwrap()).unwrap();
        sched_setaffinity(this, &one).unwrap();
        let outcome = work();
        sched_setaffinity(this, &all).unwrap();
        outcome
    }
    #[cfg(not(target_os = "linux"))]
    work()
}

pub struct Pipe {
    child: Child,
    pub input: Option<ChildStdin>,
    pub output: BufReader<ChildStdout>,
    line: Vec<u8>,
}

impl Pipe {
    /// Also gives the milliseconds from the spawn to the tool list.
    pub fn start(mut command: Command) -> (Self, f64) {
        let spawned = Instant::now();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
        let mut pipe = Self { input: child.stdin.take(), output, child, line: Vec::new() };
        pipe.ask("initialize", r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#);
        pipe.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        pipe.ask("tools/list", "{}");
        let listed = spawned.elapsed().as_secs_f64() * 1e3;
        assert!(pipe.has("inputSchema"), "{command:?} lists no tool");
        (pipe, listed)
    }

    fn send(&mut self, line: &str) {
        self.input.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: &str) {
        self.send(&format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"{method}\",\"params\":{params}}}\n"
        ));
        loop {
            self.line.clear();
            self.output.read_until(b'\n', &mut self.line).unwrap();
            // The TypeScript SDK begins a notification so.
            if !self.line.starts_with(b"{\"method\"") {
                return;
            }
        }
    }

    fn has(&self, text: &str) -> bool {
        memchr::memmem::find(&self.line, text.as_bytes()).is_some()
    }

    /// The length of the reply, which must be the server's own.
    pub fn call(&mut self, tool: &str, arguments: &str) -> usize {
        self.ask("tools/call", &format!("{{\"name\":\"{tool}\",\"arguments\":{arguments}}}"));
        assert!(self.line.len() > 1000 || (self.has("content") && !self.has("\"isError\":true")));
        self.line.len()
    }

    /// The median milliseconds of a call that echoes a `text`.
    pub fn time_calls(&mut self, text: impl Fn() -> String) -> f64 {
        let calls = (0..CALLS).map(|_| format!("{{\"text\":\"{}\"}}", text()));
        median(calls.map(|arguments| milliseconds(|| _ = self.call("echo", &arguments))))
    }

    /// The proportional set size of every process, the server's too, in MB.
    pub fn memory(&self) -> f64 {
        self.megabytes("smaps_rollup", "Pss:", |_| true)
    }

    /// The processes whose names pass `counts`.
    pub fn processes(&self, counts: impl Fn(&str) -> bool) -> Vec<u32> {
        let below = descendants(self.child.id()).into_iter().filter(|(_, name)| counts(name));
        below.map(|(pid, _)| pid).chain([self.child.id()]).collect()
    }

    /// A field of a file in `/proc/PID`, summed.
    pub fn total(&self, file: &str, field: &str, counts: impl Fn(&str) -> bool) -> f64 {
        let of = |pid| -> Option<f64> {
            let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
            text.lines()
                .find_map(|line| line.strip_prefix(field))?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        };
        self.processes(counts).into_iter().filter_map(of).sum()
    }

    pub fn megabytes(&self, file: &str, field: &str, counts: impl Fn(&str) -> bool) -> f64 {
        self.total(file, field, counts) * 1024.0 / 1e6
    }

    /// The highest resident size of each process that sees the messages, summed.
    pub fn peak_of_ours(&self) -> f64 {
        self.megabytes("status", "VmHWM:", |name| name == "mcp-guard")
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.input = None;
        let _ = self.child.wait();
    }
}
