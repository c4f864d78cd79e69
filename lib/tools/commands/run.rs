//! `mcp-run`.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use clap::Args;

use crate::base::cli::{Exit, output};
use crate::enforce::sandbox::job::{Job, Task};
use crate::enforce::sandbox::supervise::{Interrupts, Run};
use crate::policy::events::{Event, Events};
use crate::policy::flags::{EventArgs, SpecArgs};
use crate::policy::spec::Spec;
use crate::tools::diagnose;

/// The status for our own failures. As in container engines, it is one that servers rarely use.
const OWN_FAILURE: Exit = Exit::Status(125);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    spec: SpecArgs,

    /// Print the runtime and its argv as JSON, and start no server
    #[arg(long)]
    print: bool,

    /// Run this command in the server's place, in the same sandbox but with no credentials
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true)]
    exec: Option<Vec<String>>,

    #[command(flatten)]
    events: EventArgs,
}

pub fn run(options: &Options) -> Result<Exit> {
    let loaded = options.events.open().and_then(|events| Ok((events, options.spec.load()?)));
    let (events, spec) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => {
            output::say(format_args!("{error:#}"));
            return Ok(OWN_FAILURE);
        }
    };
    Ok(run_or_print(options, &spec, &events).unwrap_or_else(|error| {
        events
            .send(&Event::Failed { server: spec.name().to_string(), reason: format!("{error:#}") });
        OWN_FAILURE
    }))
}

fn run_or_print(options: &Options, spec: &Spec, events: &Events) -> Result<Exit> {
    if !options.print {
        crate::enforce::consent::require_to_start(spec)?;
    }
    let job = Job::new(spec, options.exec.clone().map_or(Task::Server, Task::Other))?;
    if options.print {
        output::print_json(&diagnose::describe(&job)?)?;
        return Ok(Exit::Yes);
    }
    let interrupts = Interrupts::install()?;
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    let streams = [input.as_fd(), output.as_fd(), errors.as_fd()];
    let status = Run::prepare(&job, streams, events, Some(&interrupts))?.finish()?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(Exit::Status(code.unwrap_or(1) as u8))
}
