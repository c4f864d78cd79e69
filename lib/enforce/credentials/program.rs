//! Running a program that prints or takes a secret.

use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::base::input_limits::{KIB, describe_bytes};
use crate::os::fd;
use crate::os::process::Watched;
use crate::policy::events::Events;

pub const VALUE_BYTES: usize = 64 * KIB;

/// Long enough for a person to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Outcome {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    /// The start of its standard error.
    pub complaint: String,
}

/// Runs a program with `input` and captures its output. It never inherits our stdio, which may be
/// an MCP client's.
pub fn run(command: &mut Command, input: &[u8]) -> Result<Outcome> {
    let mut errors = fd::anonymous_file(b"")?;
    let mut child = command
        .env_remove(Events::VARIABLE)
        .stdin(fd::secret_input(input)?)
        .stdout(Stdio::piped())
        .stderr(errors.try_clone()?)
        .spawn()
        .context("cannot be started")?;
    let output = read_output(&mut child);
    let child = Watched::new(child);
    let status = thread::scope(|scope| {
        scope.spawn(|| child.stop(if output.is_ok() { TIMEOUT } else { Duration::ZERO }));
        child.reap()
    });
    let mut complaint = Vec::new();
    errors.rewind()?;
    errors.take(4096).read_to_end(&mut complaint)?;
    let complaint = String::from_utf8_lossy(&complaint).trim().to_owned();
    Ok(Outcome { status, output: output?, complaint })
}

fn read_output(child: &mut Child) -> Result<Vec<u8>> {
    let mut pipe = child.stdout.take().context("it has no output")?;
    let deadline = Instant::now() + TIMEOUT;
    let (mut output, mut piece) = (Vec::new(), [0; 4096]);
    while output.len() <= VALUE_BYTES {
        // An agent that the program leaves running may hold the pipe open for good.
        let has_ended = child.try_wait()?.is_some();
        let pause = if has_ended { Duration::ZERO } else { Duration::from_millis(200) };
        if fd::wait_readable(pipe.as_fd(), Some(pause)) {
            match pipe.read(&mut piece)? {
                0 => return Ok(output),
                length => output.extend(&piece[..length]),
            }
        } else if has_ended {
            return Ok(output);
        } else if Instant::now() > deadline {
            bail!("did not finish in {} seconds", TIMEOUT.as_secs());
        }
    }
    bail!("printed more than the limit of {}", describe_bytes(VALUE_BYTES))
}
