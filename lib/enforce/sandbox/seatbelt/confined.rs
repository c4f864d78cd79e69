//! `mcp-init` under the profile. It makes the checks, and then becomes the server.
//!
//! It inherits a connection to the watcher, and then the server's three standard streams.

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use super::checks::Check;
use crate::base::text::excerpt;
use crate::enforce::sandbox::control::{self, Program};
use crate::os::fd;
use crate::os::native::FIRST_HANDED;

/// What it tells the watcher after each step: why that failed, or nothing. A successful start sends
/// no report, since `exec` closes the connection.
pub type Report = Option<String>;

/// Returns only if the server was not started.
pub fn become_server() -> Result<()> {
    let watcher = UnixStream::from(fd::adopt(FIRST_HANDED)?);
    let failure: Report = check_and_start(&watcher).err().map(|error| format!("{error:#}"));
    Ok(control::send(&watcher, &failure)?)
}

fn check_and_start(watcher: &UnixStream) -> Result<()> {
    let [input, output, errors] = [1, 2, 3].map(|index| fd::adopt(FIRST_HANDED + index));
    control::receive::<Vec<Check>>(watcher)?.iter().try_for_each(Check::make)?;
    control::send(watcher, &Report::None)?;

    let Program { argv, env, folder, .. } = control::receive(watcher)?;
    let (name, arguments) = argv.split_first().context("there is no command to run")?;
    if let Some(folder) = folder {
        std::env::set_current_dir(&folder)
            .with_context(|| format!("cannot enter {}", folder.display()))?;
    }
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(env).stdin(input?).stdout(output?).stderr(errors?);
    Err(command.exec()).with_context(|| format!("cannot start `{}` in the sandbox", excerpt(name)))
}
