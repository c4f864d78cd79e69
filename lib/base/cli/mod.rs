//! What all commands have in common: exit codes and output.

pub(crate) mod output;
pub(crate) mod progress;

use std::fmt;
use std::process::ExitCode;

pub use output::Format;
pub(crate) use progress::Progress;

/// How a command ends. The first three are in order from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Exit {
    /// 0.
    Yes,
    /// 1: drift, a denial, a probe that got through, a tool's error.
    No,
    /// 2: bad usage or input, or the command could not tell.
    CouldNotTell,
    /// Another program's status, passed on.
    Status(u8),
}

impl Exit {
    pub(crate) fn yes_if(condition: bool) -> Self {
        if condition { Self::Yes } else { Self::No }
    }

    fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<Refusal>() { Self::No } else { Self::CouldNotTell }
    }

    /// For a command that goes on past a server that fails: reports the failure, and keeps the
    /// worst status so far.
    pub(crate) fn attempt<T>(&mut self, server: &str, result: anyhow::Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        *self = Self::of_error(&error).max(*self);
        let reason = format!("{error:#}");
        let names_it = [": ", " is "].iter().any(|it| reason.starts_with(&format!("{server}{it}")));
        output::say(if names_it { reason } else { format!("{server}: {reason}") });
        None
    }
}

/// An error that means "no": it ends a command with status 1, where other errors end it with 2.
#[derive(Debug)]
pub(crate) struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// Reports a command's error, if any, and gives its exit code.
pub fn finish(outcome: anyhow::Result<Exit>) -> ExitCode {
    finish_as(&output::program(), outcome)
}

/// As `finish`, with the error signed by another command's name.
pub fn finish_as(program: &str, outcome: anyhow::Result<Exit>) -> ExitCode {
    let exit = outcome.unwrap_or_else(|error| {
        output::tell(format_args!("{program}: {error:#}"));
        Exit::of_error(&error)
    });
    ExitCode::from(match exit {
        Exit::Yes => 0,
        Exit::No => 1,
        Exit::CouldNotTell => 2,
        Exit::Status(status) => status,
    })
}
