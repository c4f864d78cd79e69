//! Why a request got no reply, classified by whether it may have run.

use std::{fmt, io};

#[derive(Debug)]
pub enum Failure {
    /// The request did not run: it was not sent, or it was turned away.
    Refused(String),
    /// The request did not run, because no connection could be made.
    Unreachable(String),
    /// The request did not run, because we refused to send it. The error's causes may quote the
    /// server; its outermost message does not.
    Stopped(anyhow::Error),
    /// The request did not run, because its session is gone.
    SessionGone,
    /// The connection or the server broke. The request may have run, and the session is in doubt.
    Broken(String),
    /// We stopped waiting or reading. The request may have run.
    Abandoned(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(cause)
            | Self::Unreachable(cause)
            | Self::Broken(cause)
            | Self::Abandoned(cause) => f.write_str(cause),
            Self::Stopped(error) => write!(f, "{error:#}"),
            Self::SessionGone => f.write_str("the session has ended; send `initialize` again"),
        }
    }
}

impl std::error::Error for Failure {}

/// Classifies an error that occurred after sending began.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::FileTooLarge => {
                Self::Abandoned(error.to_string())
            }
            _ => Self::Broken(format!("the connection was lost ({error})")),
        }
    }
}
