//! Asking on the controlling terminal, whatever stdin and stdout are.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nix::sys::termios::{FlushArg, tcflush};

use super::answer::{Answer, Prompt};
use crate::base::text;
use crate::os;

/// The pause after a question is withdrawn, so that a yes meant for it is not taken for the next one.
const PAUSE: Duration = Duration::from_secs(2);

pub struct Terminal(File);

impl Terminal {
    pub fn open() -> Option<Self> {
        File::options().read(true).write(true).open("/dev/tty").ok().map(Self)
    }

    pub fn show(&mut self, message: &str) -> Result<()> {
        Ok(writeln!(self.0, "{}", text::visible(message))?)
    }

    /// Shows a question and reads the answer; `None` if `withdrawn` becomes readable first.
    pub fn ask(
        &mut self,
        question: &str,
        prompt: &Prompt,
        withdrawn: Option<BorrowedFd>,
    ) -> Result<Option<Answer>> {
        if withdrawn.is_some_and(|fd| os::fd::wait_readable(fd, Some(Duration::ZERO))) {
            return Ok(None);
        }
        // What was typed before the question was shown is no answer to it.
        tcflush(&self.0, FlushArg::TCIFLUSH)?;
        let keys = if prompt.offers_always { "[y/N, or a for always]" } else { "[y/N]" };
        write!(
            self.0,
            "\n{}\n\n{}? {keys} ",
            text::visible(question),
            text::one_line(&prompt.label)
        )?;
        if let Some(withdrawn) = withdrawn
            && os::socket::first_is_readable(withdrawn, self.0.as_fd())?
        {
            self.show("\nWithdrawn: the call timed out or was cancelled.")?;
            thread::sleep(PAUSE);
            return Ok(None);
        }
        let typed = self.read_line()?.unwrap_or_default();
        let answer = match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Answer::Yes,
            "a" | "always" if prompt.offers_always => Answer::Always,
            _ => Answer::No,
        };
        self.show(if answer.is_yes() { "Allowed." } else { "Refused." })?;
        Ok(Some(answer))
    }

    /// Waits until `ready` is readable, or gives false when the terminal's input has ended.
    pub fn idle_until(&mut self, ready: BorrowedFd) -> Result<bool> {
        while !os::socket::first_is_readable(ready, self.0.as_fd())? {
            if self.read_line()?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads a line, which a terminal gives in one read; `None` at the end of its input.
    fn read_line(&mut self) -> Result<Option<String>> {
        let mut line = [0; 4096];
        let length = self.0.read(&mut line)?;
        Ok((length > 0).then(|| String::from_utf8_lossy(&line[..length]).into_owned()))
    }
}
