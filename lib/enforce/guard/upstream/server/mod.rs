//! One running server: its process, its pipes and its end.

mod events;
mod failures;
mod unasked;

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use super::capabilities::Capabilities;
use super::ending::Ending;
use super::launch::ServerCommand;
use super::proxy_control::ProxyControl;
use super::tail::Tail;
use super::transcript::Transcript;
use crate::base::json::ObjectWriter;
use crate::base::net::HostRule;
use crate::enforce::guard::reporter::Reporter;
use crate::mcp::protocol::{Peer, Revision, next_id};
use crate::os::Locked;
use crate::os::process::{Watched, describe_exit};
use crate::policy::config::Transport;
use crate::policy::hosts::HostGrant;
use crate::policy::spec::Spec;

pub use failures::TransportError;

/// A server that has served this long was not crashing at its start.
const SETTLED: Duration = Duration::from_secs(10);

/// Hears of what a server does unasked.
pub trait Observer: Send + Sync {
    fn notice(&self, _server: &Server, _method: &str, _params: Option<&str>) {}
    /// Takes over a legacy server's `elicitation/create`. False if it is to be refused.
    fn elicit(&self, _server: &Server, _id: &str, _params: &str) -> bool {
        false
    }
    /// Asks the person about a host, and after a yes tells the proxy. A connection waits meanwhile.
    fn wants_host(&self, _server: &Server, _grant: HostGrant) {}
    /// Called before the waiting requests fail.
    fn ended(&self, _server: &Server, _ending: &Ending) {}
}

impl Observer for () {}

pub struct Server {
    pub id: u64,
    pub peer: Arc<Peer>,
    pub capabilities: Capabilities,
    pub proxy: ProxyControl,
    observer: Arc<dyn Observer>,
    /// When it first passed the pin.
    serving_since: OnceLock<Instant>,
    has_answered_a_call: AtomicBool,
    process: Watched,
    pub(super) reporter: Arc<Reporter>,
    is_remote: bool,
    seen: Mutex<Seen>,
    stderr: Arc<Transcript>,
    /// The lines of stdout that are not protocol.
    noise: Arc<Transcript>,
    changed: Condvar,
    awaits_output: AtomicBool,
}

#[derive(Default)]
struct Seen {
    revision: Option<Revision>,
    /// Whether a step reported a sandbox or a remote transport for this very server.
    confined: Option<bool>,
    step_failure: Option<String>,
    protected: Vec<(String, u64)>,
    is_stale: bool,
    limit: Option<String>,
    refused: Option<HostRule>,
    tail: Tail,
    open_streams: usize,
    ending: Option<Ending>,
    /// Its end has been reported, and its waiting requests have failed.
    is_over: bool,
}

impl Server {
    pub fn spawn(
        spec: &Spec,
        command: &ServerCommand,
        reporter: &Arc<Reporter>,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Self>> {
        let (events, theirs) = UnixStream::pair()?;
        let proxy = ProxyControl::attach(events.try_clone()?, spec)?;
        let mut child = command.spawn(spec, theirs)?;
        let pipes = (|| Some((child.stdin.take()?, child.stdout.take()?, child.stderr.take()?)))();
        let (stdin, stdout, mut stderr) = pipes.context("the server has no pipes")?;
        let is_remote = spec.entry.transport() == Transport::Http;
        let server = Arc::new(Self {
            id: next_id(),
            peer: Peer::new(stdin)?,
            capabilities: Capabilities::of(spec),
            proxy,
            observer,
            serving_since: OnceLock::new(),
            has_answered_a_call: AtomicBool::new(false),
            process: Watched::new(child),
            reporter: Arc::clone(reporter),
            is_remote,
            seen: Mutex::new(Seen { open_streams: 3, ..Seen::default() }),
            stderr: Transcript::new(reporter),
            noise: Transcript::new(reporter),
            changed: Condvar::new(),
            awaits_output: AtomicBool::new(false),
        });

        let limit = spec.settings.max_message();
        server.read_stream(move |server| {
            let output = FlaggedRead { stream: stdout, is_reading: &server.awaits_output };
            server.peer.read(output, limit, |unasked| server.hear(unasked));
            // With its output closed it can answer nothing, so it is of no more use.
            server.process.stop(server.grace());
        });
        server.read_stream(move |server| {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = stderr.read(&mut buffer) {
                server.seen.locked().tail.add_stderr(&buffer[..length]);
                server.stderr.add(&buffer[..length]);
            }
        });
        server.read_stream(move |server| {
            let lines = BufReader::new(events).lines().map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_str(&line).ok())
                .for_each(|event| server.observe(&event));
            server.seen.locked().confined.get_or_insert(false);
            server.proxy.record_answer(false);
        });
        let watched = Arc::clone(&server);
        thread::spawn(move || watched.watch());
        Ok(server)
    }

    fn read_stream(self: &Arc<Self>, read: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let server = Arc::clone(self);
        thread::spawn(move || {
            read(&server);
            server.seen.locked().open_streams -= 1;
            server.changed.notify_all();
        });
    }

    fn watch(&self) {
        let status = self.process.reap();
        // Replies may still be in the pipe, behind a slow client. A stream that stays silent is
        // held open by some process that the server left behind.
        let mut seen = self.seen.locked();
        while seen.open_streams > 0 {
            drop(seen);
            seen = self.wait_until(Duration::from_millis(500), |seen| seen.open_streams == 0);
            if self.awaits_output.load(Ordering::Relaxed) {
                break;
            }
        }
        let ending = Ending {
            brief: brief_of(status, &seen),
            step_failure: seen.step_failure.clone(),
            is_stale: seen.is_stale,
            stderr: seen.tail.redacted(&self.reporter.secrets),
            refused: seen.refused.clone(),
        };
        let limit = seen.limit.clone();
        seen.ending = Some(ending.clone());
        drop(seen);

        self.noise.finish();
        self.stderr.finish();
        self.reporter.log_event(
            "server.stop",
            &json!({"status": status.code(), "reason": ending.brief, "limit": limit}),
        );
        self.observer.ended(self, &ending);
        self.peer.close(&ending.brief);
        self.seen.locked().is_over = true;
        self.changed.notify_all();
    }

    fn wait_until(
        &self,
        patience: Duration,
        holds: impl Fn(&Seen) -> bool,
    ) -> MutexGuard<'_, Seen> {
        let waited =
            self.changed.wait_timeout_while(self.seen.locked(), patience, |seen| !holds(seen));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Ask once the server has spoken: a step reports before that, so the wait is only for our
    /// own reader.
    pub fn is_confined(&self) -> bool {
        self.wait_until(Duration::from_secs(5), |seen| seen.confined.is_some()).confined
            == Some(true)
    }

    /// How long it may take to end once its input has. A remote session is first ended over HTTP.
    fn grace(&self) -> Duration {
        Duration::from_millis(if self.is_remote { 3_500 } else { 1_000 })
    }

    pub fn ending(&self) -> Option<Ending> {
        self.seen.locked().ending.clone()
    }

    /// A protected file that the host has replaced, for which the sandbox is about to be stopped.
    pub fn replaced_file(&self) -> Option<String> {
        let inode_of = |path| std::fs::symlink_metadata(path).ok().map(|status| status.ino());
        let seen = self.seen.locked();
        seen.protected
            .iter()
            .find(|(path, inode)| inode_of(path) != Some(*inode))
            .map(|it| it.0.clone())
    }

    pub fn has_ended(&self) -> bool {
        self.seen.locked().ending.is_some()
    }

    pub fn begin_serving(&self) {
        self.serving_since.get_or_init(Instant::now);
    }

    pub fn count_as_of_use(&self) {
        self.has_answered_a_call.store(true, Ordering::Relaxed);
    }

    /// Whether it has answered a call or run for a while, as one in a crash loop does not.
    pub fn was_of_use(&self) -> bool {
        self.has_answered_a_call.load(Ordering::Relaxed)
            || self.serving_since.get().is_some_and(|it| it.elapsed() > SETTLED)
    }

    /// Closes its input, and then insists.
    pub fn stop(&self) -> Ending {
        self.peer.close_input();
        self.process.stop(self.grace());
        let seen = self.wait_until(Duration::from_secs(5), |seen| seen.is_over);
        seen.ending.clone().unwrap_or_else(|| Ending {
            brief: "was stopped".to_owned(),
            step_failure: None,
            is_stale: seen.is_stale,
            stderr: seen.tail.redacted(&self.reporter.secrets),
            refused: seen.refused.clone(),
        })
    }

    pub fn set_revision(&self, revision: Revision) {
        self.seen.locked().revision = Some(revision);
    }

    pub fn revision(&self) -> Option<Revision> {
        self.seen.locked().revision
    }

    pub fn is_modern(&self) -> bool {
        self.revision().is_some_and(Revision::is_modern)
    }

    /// Finishes a request's params with the `_meta` that this server's era needs.
    pub fn params(&self, fields: ObjectWriter, envelope: ObjectWriter) -> String {
        self.capabilities.params(fields, envelope, self.is_modern())
    }
}

fn brief_of(status: ExitStatus, seen: &Seen) -> String {
    match (&seen.step_failure, &seen.limit) {
        _ if seen.is_stale => {
            "was stopped, because a protected file was replaced on the host".to_owned()
        }
        (Some(_), _) => "could not be run".to_owned(),
        (None, Some(limit)) => format!("{}, having met its {limit} limit", describe_exit(status)),
        (None, None) => describe_exit(status),
    }
}

/// Shows whether its reader is waiting for input, or has had the last of it.
struct FlaggedRead<'a, R> {
    stream: R,
    is_reading: &'a AtomicBool,
}

impl<R: Read> Read for FlaggedRead<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_reading.store(true, Ordering::Relaxed);
        let length = self.stream.read(buffer)?;
        self.is_reading.store(length == 0, Ordering::Relaxed);
        Ok(length)
    }
}
