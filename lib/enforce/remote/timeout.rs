//! Time limits for talking to a remote server.

use std::io;
use std::time::{Duration, Instant};

/// How long a connection waits for the server.
#[derive(Clone, Copy, Debug)]
pub enum Timeout {
    /// A total time, counted from an instant.
    Total(Instant, Duration),
    /// An idle time, which restarts with each byte.
    Silence(Duration),
    Endless,
}

impl Timeout {
    pub fn of(total: Duration) -> Self {
        Self::Total(Instant::now(), total)
    }

    /// How long the next wait may take, or the error that says time is up.
    pub fn left(self) -> io::Result<Option<Duration>> {
        match self {
            Self::Total(start, total) => match total.saturating_sub(start.elapsed()) {
                Duration::ZERO => Err(self.spent()),
                left => Ok(Some(left)),
            },
            Self::Silence(most) => Ok(Some(most)),
            Self::Endless => Ok(None),
        }
    }

    pub fn spent(self) -> io::Error {
        let reason = match self {
            Self::Total(_, time) | Self::Silence(time) => {
                format!("it did not answer within {}", humantime::format_duration(time))
            }
            Self::Endless => "it did not answer".to_owned(),
        };
        io::Error::new(io::ErrorKind::TimedOut, reason)
    }
}
