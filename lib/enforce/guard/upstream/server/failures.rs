//! Why a request to a server failed, and whether another attempt may mend it.

use std::fmt;

use anyhow::{Error, anyhow};

use super::Server;
use crate::base::json::Object;
use crate::mcp::protocol::{Failure, code};

/// A failure of a remote server that another attempt may mend.
#[derive(Debug)]
pub enum TransportError {
    SessionExpired,
    Unreachable(String),
}

impl fmt::Display for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::SessionExpired => "it has forgotten the session",
            Self::Unreachable(cause) => cause,
        })
    }
}

impl std::error::Error for TransportError {}

impl Server {
    /// `SESSION_EXPIRED` or `UNDELIVERED`, if `mcp-http` sent it. A local server could forge either.
    pub fn transport_code(&self, failure: &Failure) -> Option<i64> {
        failure.code().filter(|code| {
            self.is_remote && [code::SESSION_EXPIRED, code::UNDELIVERED].contains(code)
        })
    }

    /// Why a request of our own failed, for the person.
    pub fn error_of(&self, method: &str, failure: &Failure) -> Error {
        match (failure, self.transport_code(failure)) {
            (_, Some(code::SESSION_EXPIRED)) => TransportError::SessionExpired.into(),
            (Failure::Error(error), Some(_)) => {
                let data = Object::parse(error).ok().and_then(|error| error.object("data"));
                match data.is_some_and(|data| data.get("transient") == Some("true")) {
                    true => TransportError::Unreachable(failure.message()).into(),
                    false => anyhow!(failure.message()),
                }
            }
            (Failure::Error(_), None) => {
                anyhow!("it answered {method} with an error: {}", failure.message())
            }
            (Failure::TimedOut(_), _) => {
                anyhow!("it did not answer {method} in time; `start_timeout` sets that")
            }
            (Failure::Lost(reason) | Failure::Unread(reason), _) => anyhow!("it {reason}"),
        }
    }
}
