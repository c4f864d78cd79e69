//! Kept-alive HTTP connections, which another thread can abort, and a pool of them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request};
use url::{Position, Url};

use super::failure::Failure;
use super::reply::Reply;
use super::socket::{Dialer, HEAD_BYTES, NoLookup};
use super::timeout::Timeout;
use crate::base::net::Reach;
use crate::os::Locked;

/// How long an idle connection is reused. Node and uvicorn close theirs after five seconds, and a
/// request that races that close is lost and cannot be sent again.
const IDLE_AGE: Duration = Duration::from_secs(4);
const MOST_IDLE: usize = 8;

/// One HTTP connection, shared by its clones. Each has its own agent, because ureq can only
/// interrupt all of an agent's requests at once.
#[derive(Clone)]
pub struct Connection {
    agent: Agent,
    timeout: Arc<Mutex<Timeout>>,
}

impl Connection {
    pub fn new(reach: &Reach) -> Self {
        let timeout = Arc::new(Mutex::new(Timeout::Endless));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // ureq would hand a key in a custom header to wherever a redirect points.
            .max_redirects(0)
            // Our dialer handles the upstream proxy.
            .proxy(None)
            .user_agent(concat!("mcp-confine/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .max_response_header_size(HEAD_BYTES)
            .max_idle_age(IDLE_AGE)
            .build();
        let dialer = Dialer { reach: reach.clone(), timeout: Arc::clone(&timeout) };
        Self { agent: Agent::with_parts(config, dialer, NoLookup), timeout }
    }

    /// Sets the time-out and returns the old one. It also applies to a reply that is being read.
    pub fn set_timeout(&self, timeout: Timeout) -> Timeout {
        std::mem::replace(&mut self.timeout.locked(), timeout)
    }

    /// Interrupts any request under way. The connection cannot be used again.
    pub fn abort(&self) {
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
            Ok(response) => Ok(Reply::new(response, Arc::clone(&self.timeout))),
            Err(ureq::Error::Other(not_connected)) => {
                Err(Failure::Unreachable(not_connected.to_string()))
            }
            Err(ureq::Error::Io(error)) => Err(error.into()),
            Err(error) => Err(Failure::Abandoned(format!("the HTTP exchange failed ({error})"))),
        }
    }
}

/// Idle connections. The most recently used is taken first.
pub struct ConnectionPool {
    reach: Reach,
    spare: Mutex<Vec<Connection>>,
}

impl ConnectionPool {
    pub fn new(reach: Reach) -> Self {
        Self { reach, spare: Mutex::default() }
    }

    pub fn fresh(&self) -> Connection {
        Connection::new(&self.reach)
    }

    pub fn take(&self, timeout: Timeout) -> Connection {
        let connection = self.spare.locked().pop().unwrap_or_else(|| self.fresh());
        connection.set_timeout(timeout);
        connection
    }

    /// Returns a connection to the pool. It must not have been aborted.
    pub fn put_back(&self, connection: Connection) {
        let mut spare = self.spare.locked();
        if spare.len() < MOST_IDLE {
            spare.push(connection);
        }
    }
}
