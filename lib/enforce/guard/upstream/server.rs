//! One running server: its pipes, its events and its end.

use std::io::{self, BufRead, BufReader, Read};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::ServerCommand;
use super::tail::Tail;
use crate::base::json::ObjectWriter;
use crate::base::{files, text};
use crate::enforce::guard::witness::Witness;
use crate::mcp::protocol::{Failure, IDENTITY, Peer, Revision, Unasked, code, error_object, meta};
use crate::os::Locked;
use crate::os::process::{Watched, describe_exit};
use crate::policy::config::Transport;
use crate::policy::events::Event;
use crate::policy::spec::Spec;

/// Hears of what a server does unasked.
pub trait Observer: Send + Sync {
    fn notice(&self, _method: &str, _params: Option<&str>) {}
    /// Called before the waiting requests fail.
    fn ended(&self, _ending: &Ending) {}
}

impl Observer for () {}

#[derive(Clone)]
pub struct Ending {
    /// Such as "exited with status 3". It holds no text of the server's.
    pub brief: String,
    /// Why `mcp-run` or `mcp-http` failed, if it was they that did.
    pub step_failure: Option<String>,
    /// The redacted end of stderr.
    pub stderr: String,
}

impl Ending {
    pub fn for_person(&self) -> String {
        self.step_failure.clone().unwrap_or_else(|| format!("it {}", self.brief))
            + &self.quoted_stderr()
    }

    /// Each line is marked as the server's, so that none can pass for one of ours.
    pub fn quoted_stderr(&self) -> String {
        let lines = self.stderr.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let quoted: String = lines.map(|line| format!("\n  | {}", text::visible(line))).collect();
        if quoted.is_empty() { quoted } else { format!("\n  the end of its stderr:{quoted}") }
    }
}

pub struct Server {
    pub peer: Arc<Peer>,
    process: Watched,
    witness: Arc<Witness>,
    is_remote: bool,
    seen: Mutex<Seen>,
    changed: Condvar,
    awaits_output: AtomicBool,
}

#[derive(Default)]
struct Seen {
    revision: Option<Revision>,
    /// Whether a step reported a sandbox or a remote transport for this very server.
    confined: Option<bool>,
    step_failure: Option<String>,
    limit: Option<String>,
    tail: Tail,
    open_streams: usize,
    ending: Option<Ending>,
}

impl Server {
    pub fn spawn(
        spec: &Spec,
        command: &ServerCommand,
        witness: &Arc<Witness>,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Self>> {
        let (mut child, events) = command.spawn(spec)?;
        let pipes = (|| Some((child.stdin.take()?, child.stdout.take()?, child.stderr.take()?)))();
        let (stdin, stdout, mut stderr) = pipes.context("the server has no pipes")?;
        let is_remote = spec.entry.transport() == Transport::Http;
        let server = Arc::new(Self {
            peer: Peer::new(stdin)?,
            process: Watched::new(child),
            witness: Arc::clone(witness),
            is_remote,
            seen: Mutex::new(Seen { open_streams: 3, ..Seen::default() }),
            changed: Condvar::new(),
            awaits_output: AtomicBool::new(false),
        });

        let (limit, listener) = (spec.settings.max_message(), Arc::clone(&observer));
        server.read_stream(move |server| {
            let output = FlaggedRead { stream: stdout, is_reading: &server.awaits_output };
            server.peer.read(output, limit, |unasked| server.hear(unasked, &*listener));
            // With its output closed it can answer nothing, so it is of no more use.
            server.process.stop(server.grace());
        });
        server.read_stream(move |server| {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = stderr.read(&mut buffer) {
                server.seen.locked().tail.add(&buffer[..length]);
            }
        });
        server.read_stream(move |server| {
            let lines = BufReader::new(events).lines().map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_str(&line).ok())
                .for_each(|event| server.observe(&event));
            server.seen.locked().confined.get_or_insert(false);
        });
        let watched = Arc::clone(&server);
        thread::spawn(move || watched.watch(&*observer));
        Ok(server)
    }

    fn read_stream(self: &Arc<Self>, read: impl FnOnce(&Self) + Send + 'static) {
        let server = Arc::clone(self);
        thread::spawn(move || {
            read(&server);
            server.seen.locked().open_streams -= 1;
            server.changed.notify_all();
        });
    }

    fn hear(&self, unasked: Unasked, observer: &dyn Observer) {
        match unasked {
            Unasked::Request { id, method: "ping", .. } => self.peer.respond(id, Ok("{}")),
            Unasked::Request { id, method, .. } => {
                self.witness
                    .tell_once(format_args!("refused its request for `{}`", text::excerpt(method)));
                self.peer
                    .respond(id, Err(&error_object(code::METHOD_NOT_FOUND, "Method not found")));
            }
            Unasked::Notification { method, params } => observer.notice(method, params),
            Unasked::Noise(line) => {
                self.witness.tell_once("it writes lines to stdout that are not protocol; they are kept with its stderr");
                let mut seen = self.seen.locked();
                seen.tail.add(line.as_bytes());
                seen.tail.add(b"\n");
            }
        }
    }

    fn observe(&self, event: &Event) {
        self.witness.observe(event);
        let is_ours = |server: &str| server == self.witness.name.as_str();
        let mut seen = self.seen.locked();
        match event {
            Event::RuntimeStarted { server, confined, .. } => {
                seen.confined = Some(*confined && is_ours(server))
            }
            Event::RemoteStarted { server, .. } => seen.confined = Some(is_ours(server)),
            Event::Failed { reason, .. } => seen.step_failure = Some(reason.clone()),
            Event::LimitReached { limit, .. } => seen.limit = Some(limit.clone()),
            _ => {}
        }
        self.changed.notify_all();
    }

    fn watch(&self, observer: &dyn Observer) {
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
            stderr: seen.tail.redacted(&self.witness.known),
        };
        let limit = seen.limit.clone();
        drop(seen);

        self.witness.note(
            "server.stop",
            &json!({"status": status.code(), "reason": ending.brief, "limit": limit}),
        );
        if !ending.stderr.is_empty() {
            let file = self.witness.log.stderr_file();
            if let Err(error) =
                files::write_private(&file, text::visible(&ending.stderr).as_bytes())
            {
                self.witness.tell(format_args!("{error:#}"));
            }
        }
        observer.ended(&ending);
        self.peer.close(&ending.brief);
        self.seen.locked().ending = Some(ending);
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

    /// `SESSION_EXPIRED` or `UNDELIVERED`, if `mcp-http` sent it. A local server could forge either.
    pub fn transport_code(&self, failure: &Failure) -> Option<i64> {
        failure.code().filter(|code| {
            self.is_remote && [code::SESSION_EXPIRED, code::UNDELIVERED].contains(code)
        })
    }

    /// Why a request of our own failed, for the person.
    pub fn explain(&self, method: &str, failure: &Failure) -> String {
        match failure {
            Failure::Error(_) if self.transport_code(failure).is_some() => failure.message(),
            Failure::Error(_) => {
                format!("it answered {method} with an error: {}", failure.message())
            }
            Failure::TimedOut(_) => {
                format!("it did not answer {method} in time; `start_timeout` sets that")
            }
            Failure::Lost(reason) => format!("it {reason}"),
        }
    }

    /// Closes its input, and then insists.
    pub fn stop(&self) -> Ending {
        self.peer.close_input();
        self.process.stop(self.grace());
        let seen = self.wait_until(Duration::from_secs(5), |seen| seen.ending.is_some());
        seen.ending.clone().unwrap_or_else(|| Ending {
            brief: "was stopped".to_owned(),
            step_failure: None,
            stderr: seen.tail.redacted(&self.witness.known),
        })
    }

    pub fn set_revision(&self, revision: Revision) {
        self.seen.locked().revision = Some(revision);
    }

    pub fn is_modern(&self) -> bool {
        self.seen.locked().revision.is_some_and(Revision::is_modern)
    }

    /// Finishes a request's params with the `_meta` that this server's era needs.
    pub fn params(&self, fields: ObjectWriter, envelope: ObjectWriter) -> String {
        with_envelope(fields, envelope, self.is_modern())
    }
}

pub(super) fn with_envelope(
    mut fields: ObjectWriter,
    mut envelope: ObjectWriter,
    is_modern: bool,
) -> String {
    if is_modern {
        envelope
            .string(meta::VERSION, Revision::MODERN.name())
            .json(meta::CLIENT_CAPABILITIES, "{}")
            .json(meta::CLIENT_INFO, IDENTITY);
    }
    if !envelope.is_empty() {
        fields.json("_meta", &envelope.finish());
    }
    fields.finish()
}

fn brief_of(status: ExitStatus, seen: &Seen) -> String {
    match (&seen.step_failure, &seen.limit) {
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
