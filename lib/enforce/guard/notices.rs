//! Passing on what a running server says unasked.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::context::Context;
use super::results;
use super::upstream::Server;
use super::view::Snapshot;
use crate::base::json::Object;
use crate::mcp::protocol::Topic;
use crate::os::Locked;

/// A server may send this many notices at once, and this many a second from then on.
const BURST: f64 = 1_000.0;
const RATE: f64 = 200.0;

#[derive(Default)]
pub struct Notices {
    /// How much of the burst is used up, and as of when.
    used: Mutex<Option<(f64, Instant)>>,
}

impl Notices {
    pub fn pass(
        &self,
        context: &Context,
        policy: &Snapshot,
        server: &Server,
        method: &str,
        params: &str,
    ) {
        let Context { client, reporter, .. } = context;
        let pass_cleaned = || -> Result<()> {
            let (clean, _) = results::clean(context, policy, params)?;
            let owns = |ticket| server.peer.is_waiting_for(ticket);
            client.pass_notice(method, &Object::parse(&clean)?, &context.origin(), owns);
            Ok(())
        };
        match Topic::of_method(method) {
            // The pin check announces these, if what is served changes.
            Some(Topic::Tools | Topic::Prompts) => {}
            _ if !self.is_within_rate() => reporter.warn("it floods its notices; some are dropped"),
            Some(Topic::Resources) => client.list_changed(Topic::Resources),
            None => {
                if let Err(error) = pass_cleaned() {
                    reporter.warn(format_args!("a notice was withheld: {error:#}"));
                }
            }
        }
    }

    fn is_within_rate(&self) -> bool {
        let mut used = self.used.locked();
        let level =
            used.map_or(0.0, |(level, at)| (level - at.elapsed().as_secs_f64() * RATE).max(0.0));
        *used = Some((level + f64::from(level < BURST), Instant::now()));
        level < BURST
    }
}
