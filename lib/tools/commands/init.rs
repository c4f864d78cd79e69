//! `mcp-init`.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::base::cli::Exit;
use crate::enforce::sandbox::seatbelt::{CAN_START, confined, watcher};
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

    /// Start the server under this sandbox-exec, with its options, and watch it from outside
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true)]
    seatbelt: Option<Vec<OsString>>,

    /// Check from inside that the Seatbelt profile holds, and then become the server
    #[arg(long)]
    confined: bool,

    /// Reach mcp-run through standard input and output, from a virtual machine
    #[arg(long)]
    stdio: bool,

    /// Make the attempts that mcp-prove lists on standard input, and print how each went
    #[arg(long)]
    probe: bool,
}

pub fn run(options: &Options) -> Result<Exit> {
    if CAN_START && options.confined {
        return confined::become_server().map(|()| Exit::No);
    }
    #[cfg(target_os = "linux")]
    if options.stdio {
        return crate::enforce::sandbox::channel::relay::serve().map(|()| Exit::Yes);
    }
    let owner = match (options.control_fd, &options.control) {
        (Some(number), _) => fd::adopt(number).map(UnixStream::from),
        (_, Some(path)) => UnixStream::connect(path),
        _ if options.probe => return prove::answer_attempts().map(|()| Exit::Yes),
        _ => fd::adopt(native::FIRST_HANDED).map(UnixStream::from),
    };
    let owner = owner.context("cannot reach mcp-run")?;
    match &options.seatbelt {
        #[cfg(target_os = "linux")]
        None => crate::enforce::sandbox::init::serve(&owner),
        words if CAN_START => watcher::serve(&owner, words.as_deref().unwrap_or_default())?,
        _ => bail!("seatbelt needs macOS"),
    }
    Ok(Exit::Yes)
}
