//! The driver. It pipes the steps together and holds no policy of its own.

mod chain;
mod link;
mod router;
mod spec_text;

use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

pub use chain::Chain;
pub use link::Link;

use crate::base::cli::{Exit, output};
use crate::base::places;
use crate::enforce::guard::Follower;
use crate::os::process::{self, Watched};
use crate::policy::config::Name;

/// The sweep waits this long, so that it does not compete with the servers' start.
const BEFORE_SWEEP: Duration = Duration::from_secs(1);

/// Serves one server under its own tool names. Its guard inherits our stdio, so no data passes
/// through here.
pub fn serve_one(chain: &Chain, name: &Name) -> Result<Exit> {
    let guard = chain.guard_by_name(name)?.arg("--for-driver").spawn();
    let guard = Arc::new(Watched::new(guard.context("cannot start mcp-guard")?));
    let stopped = Arc::clone(&guard);
    process::on_termination(move || stopped.stop(Duration::ZERO))?;
    Ok(with_sweep(|| exit_of(guard.reap())))
}

/// Serves several servers as one. With a `follower`, a server that is added to the config joins the
/// session.
pub fn serve_many(chain: &Chain, servers: &[&str], follower: Option<Follower>) -> Result<Exit> {
    with_sweep(|| router::serve(chain, servers, follower))
}

fn exit_of(guard: ExitStatus) -> Exit {
    match guard.code() {
        Some(0) => Exit::Yes,
        Some(1) => Exit::No,
        Some(_) => Exit::CouldNotTell,
        None => {
            output::say(format_args!("the guard {}", process::describe_exit(guard)));
            Exit::CouldNotTell
        }
    }
}

/// Runs `mcp-sweep` once, beside the session or at its end.
fn with_sweep<T>(session: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let sweep = thread::spawn(move || {
        let _ = ended.recv_timeout(BEFORE_SWEEP);
        let mut command = Command::new(places::sibling("mcp-sweep").ok()?);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().ok()
    });
    let outcome = session();
    drop(running);
    let _ = sweep.join();
    outcome
}
