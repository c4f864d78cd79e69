//! `mcp-init`.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::base::cli::Exit;
use crate::os::{fd, native};
use crate::tools::prove;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Options {
    /// The inherited socket that leads to mcp-run
    #[arg(long, value_name = "FD")]
    control_fd: Option<i32>,

    /// The socket on which mcp-run waits for one connection
    #[arg(long, value_name = "PATH")]
    control: Option<PathBuf>,

    /// Make the attempts that mcp-prove lists on standard input, and print how each went
    #[arg(long)]
    probe: bool,
}

pub fn run(options: &Options) -> Result<Exit> {
    native::require_sandboxes()?;
    let owner = match (options.control_fd, &options.control) {
        (Some(number), _) => fd::adopt(number).map(UnixStream::from),
        (_, Some(path)) => UnixStream::connect(path),
        _ => return prove::answer_attempts().map(|()| Exit::Yes),
    };
    let _owner = owner.context("cannot reach mcp-run")?;
    #[cfg(target_os = "linux")]
    crate::enforce::sandbox::init::serve(&_owner);
    Ok(Exit::Yes)
}
