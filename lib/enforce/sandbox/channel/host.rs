//! `mcp-run`'s end of the channel.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};

use super::inquiry::{Answer, Greeting, Question};
use super::mux::{CONTROL, INQUIRY, STDERR, STDIN, STDOUT, Side};
use super::pump::{Endpoint, Pump};
use crate::enforce::sandbox::control::{self, AnyPath};
use crate::enforce::sandbox::resources::{Holds, Limits};
use crate::enforce::sandbox::view::Stamp;
use crate::os::{fd, socket};

/// How long the relay may be silent when an answer, or the rest of a message, is due.
const PATIENCE: Duration = Duration::from_secs(20);
const NO_ANSWER: &str = "the relay in its container did not answer";

/// Dropping it cuts the lifeline.
pub struct Channel {
    engine: UnixStream,
    inquiry: UnixStream,
    has_started: Arc<AtomicBool>,
    outcome: mpsc::Receiver<Result<()>>,
    /// The names of the limits that the relay last said were met.
    met: RefCell<Vec<String>>,
}

impl Channel {
    /// Starts to carry the server's `streams`. Gives the channel, the control connection, and the
    /// socket that is to be the engine's input and output.
    pub fn open(streams: [BorrowedFd; 3], proxy: PathBuf) -> Result<(Self, UnixStream, OwnedFd)> {
        let (engine, for_engine) = UnixStream::pair()?;
        let mut pump =
            Pump::new(Side::Host, engine.try_clone()?.into(), engine.try_clone()?.into())?;
        let mut connect = |id| -> io::Result<_> {
            let (ours, carried) = UnixStream::pair()?;
            ours.set_read_timeout(Some(PATIENCE))?;
            ours.set_write_timeout(Some(PATIENCE))?;
            pump.attach(id, Endpoint::socket(carried)?);
            Ok(ours)
        };
        let (control, inquiry) = (connect(CONTROL)?, connect(INQUIRY)?);
        let [input, output, errors] = streams.map(|stream| stream.try_clone_to_owned());
        pump.attach(STDOUT, Endpoint::shared_sink(output?));
        pump.attach(STDERR, Endpoint::shared_sink(errors?));

        let (input, has_started) = (input?, Arc::new(AtomicBool::new(false)));
        let ((sender, outcome), flag) = (mpsc::channel(), Arc::clone(&has_started));
        thread::Builder::new().spawn(move || {
            let _ = sender.send(carry(&mut pump, input, &flag, &proxy));
            // The engine's client would fail, if nobody read its last bytes.
            pump.mux.say_goodbye();
            while !pump.mux.is_closed() && pump.turn(None).is_ok() {}
        })?;
        let channel = Self { engine, inquiry, has_started, outcome, met: RefCell::default() };
        Ok((channel, control, for_engine.into()))
    }

    /// Becomes readable when the relay greets.
    pub fn wakeup(&self) -> BorrowedFd<'_> {
        self.inquiry.as_fd()
    }

    pub fn greeting(&self) -> io::Result<Greeting> {
        control::receive(&self.inquiry)
    }

    /// The stamp of each path, as the container sees it.
    pub fn stamps<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<Vec<Option<Stamp>>> {
        let paths: Vec<_> = paths.map(|path| AnyPath(path.into())).collect();
        let count = paths.len();
        match self.ask(&Question::Stamps(paths))? {
            Answer::Stamps(stamps) if stamps.len() == count => Ok(stamps),
            _ => bail!(NO_ANSWER),
        }
    }

    pub fn holds(&self, limits: Limits, counts_processes: bool) -> Result<Holds> {
        match self.ask(&Question::Limits { limits, counts_processes })? {
            Answer::Limits(holds) => Ok(holds),
            _ => bail!(NO_ANSWER),
        }
    }

    /// Lets the server's input through, from the next message on the control connection. Until
    /// then none is read, so a start that fails loses none.
    pub fn release_input(&self) {
        self.has_started.store(true, SeqCst);
    }

    /// Whether the relay has said that this limit was met. It does not wait for a report.
    pub fn has_met(&self, limit: &str) -> bool {
        if fd::wait_readable(self.wakeup(), Some(Duration::ZERO))
            && let Ok(Answer::MetSoFar(met)) = control::receive(&self.inquiry)
        {
            self.met.replace(met);
        }
        self.met.borrow().iter().any(|name| name == limit)
    }

    /// Gets the last report on limits, once the server has ended.
    pub fn ask_what_was_met(&self, crash_bytes: Option<u64>) {
        if let Ok(Answer::Met(met)) = self.ask(&Question::Met { crash_bytes }) {
            self.met.replace(met);
        }
    }

    fn ask(&self, question: &Question) -> Result<Answer> {
        /// Reports pile up only while nothing supervises the sandbox.
        const MOST_REPORTS: usize = 64;
        control::send(&self.inquiry, question).context(NO_ANSWER)?;
        for _ in 0..MOST_REPORTS {
            match control::receive(&self.inquiry).context(NO_ANSWER)? {
                Answer::MetSoFar(_) => {}
                answer => return Ok(answer),
            }
        }
        bail!(NO_ANSWER)
    }

    /// Waits until the server's last output has been delivered, and gives any breach of the
    /// protocol. Close the control connection first.
    pub fn finish(self, timeout: Duration) -> Option<Error> {
        self.outcome.recv_timeout(timeout).ok()?.err()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        socket::finish_writing(&self.engine);
    }
}

/// Carries every stream until the control connection and the server's output have ended.
fn carry(pump: &mut Pump, input: OwnedFd, has_started: &AtomicBool, proxy: &Path) -> Result<()> {
    let mut input = Some(input);
    while [CONTROL, STDOUT, STDERR].into_iter().any(|id| pump.is_carrying(id)) {
        let turn = pump.turn(None).context("its engine's output is not mcp-init's channel")?;
        for id in turn.opened {
            let connection = socket::connect_unix(proxy).and_then(Endpoint::socket);
            pump.attach(id, connection.unwrap_or_default());
        }
        if let Some(input) = input.take_if(|_| has_started.load(SeqCst)) {
            pump.attach(STDIN, Endpoint::source(pollable(input)?));
        }
    }
    Ok(())
}

/// `poll` cannot wait for a terminal on macOS, so a thread copies one into a pipe.
fn pollable(input: OwnedFd) -> io::Result<OwnedFd> {
    if !input.is_terminal() {
        return Ok(input);
    }
    let (reader, mut writer) = io::pipe()?;
    thread::Builder::new().spawn(move || io::copy(&mut File::from(input), &mut writer))?;
    Ok(reader.into())
}
