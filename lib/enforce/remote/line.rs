//! One kept-alive HTTP connection, which another thread can cut.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request};
use url::{Position, Url};

use super::failure::Failure;
use super::reply::Reply;
use super::socket::{Dialer, HEAD_BYTES, NoLookup};
use crate::base::net::Reach;
use crate::os::Locked;

/// Node and uvicorn close an idle connection after five seconds. A request that crosses that
/// close is lost, and cannot be sent again.
const IDLE_AGE: Duration = Duration::from_secs(4);
const SPARE_LINES: usize = 8;

/// How long a line waits for the server.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// In all, counted from a start.
    Total(Instant, Duration),
    /// For each next byte.
    Silence(Duration),
    Endless,
}

impl Patience {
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

/// Clones share the connection. Each line has an agent of its own, because ureq can only
/// interrupt all the requests of an agent at once.
#[derive(Clone)]
pub struct Line {
    agent: Agent,
    patience: Arc<Mutex<Patience>>,
}

impl Line {
    pub fn new(reach: &Reach) -> Self {
        let patience = Arc::new(Mutex::new(Patience::Endless));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // ureq would hand a key in a custom header to wherever a redirect points.
            .max_redirects(0)
            // The dialer knows the person's proxy.
            .proxy(None)
            .user_agent(concat!("mcp-confine/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .max_response_header_size(HEAD_BYTES)
            .max_idle_age(IDLE_AGE)
            .build();
        let dialer = Dialer { reach: reach.clone(), patience: Arc::clone(&patience) };
        Self { agent: Agent::with_parts(config, dialer, NoLookup), patience }
    }

    /// Applies from the next wait on, also to a reply that is being read. Gives the old value.
    pub fn wait_for(&self, patience: Patience) -> Patience {
        std::mem::replace(&mut self.patience.locked(), patience)
    }

    /// Ends what the line is doing, for good.
    pub fn cut(&self) {
        self.agent.clone().shutdown();
    }

    /// Sends one request. Only a POST has a body.
    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: HeaderMap,
        body: &str,
    ) -> Result<Reply, Failure> {
        let mut request = Request::new(());
        *request.method_mut() = method.clone();
        *request.headers_mut() = headers;
        *request.uri_mut() = url[..Position::AfterQuery]
            .parse()
            .map_err(|error| Failure::Refused(format!("its URL cannot be sent: {error}")))?;
        let response = match *method {
            Method::POST => self.agent.run(request.map(|()| body)),
            _ => self.agent.run(request),
        };
        match response {
            Ok(response) => Ok(Reply::new(response, self.clone())),
            Err(ureq::Error::Other(not_connected)) => {
                Err(Failure::Unreachable(not_connected.to_string()))
            }
            Err(ureq::Error::Io(error)) => Err(error.into()),
            Err(error) => Err(Failure::Abandoned(format!("the HTTP exchange failed ({error})"))),
        }
    }
}

/// Lines that are not in use, most recent first.
pub struct Lines {
    reach: Reach,
    spare: Mutex<Vec<Line>>,
}

impl Lines {
    pub fn new(reach: Reach) -> Self {
        Self { reach, spare: Mutex::default() }
    }

    pub fn fresh(&self) -> Line {
        Line::new(&self.reach)
    }

    pub fn take(&self, patience: Patience) -> Line {
        let line = self.spare.locked().pop().unwrap_or_else(|| self.fresh());
        line.wait_for(patience);
        line
    }

    /// The line must not have been cut.
    pub fn put_back(&self, line: Line) {
        let mut spare = self.spare.locked();
        if spare.len() < SPARE_LINES {
            spare.push(line);
        }
    }
}
