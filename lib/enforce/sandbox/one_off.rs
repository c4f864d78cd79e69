//! Running one program to its end in an entry's runtime, such as a package's build scripts.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Output;

use anyhow::Result;

use super::job::{Job, Task};
use super::supervise::Run;
use crate::base::input_limits::MIB;
use crate::enforce::code::Launch;
use crate::os::fd;
use crate::policy::config::Transport;
use crate::policy::events::Events;
use crate::policy::managed::Policies;
use crate::policy::spec::Spec;

/// How much of the end of each output stream is kept.
const OUTPUT_BYTES: u64 = MIB as u64;

/// Runs `launch.argv` in `writable`. It gets the entry's network, variables and limits, and none of
/// its mounts or credentials.
pub fn run_job(spec: &Spec, launch: Launch, writable: Option<&Path>) -> Result<Output> {
    let mut spec = spec.clone();
    (spec.entry.mounts, spec.entry.host_mounts) = (Vec::new(), Vec::new());
    // Permission to run the server unconfined does not extend to its dependencies' scripts.
    spec.entry.transport = spec.entry.transport.filter(|it| *it != Transport::HostProcess);
    let job = Job::one_off(&spec, Task::Other(launch.argv.clone()), launch, writable)?;
    let policies = Policies::read()?;
    policies.require(&job.needs_beside_mounts(&policies))?;
    let (captured, events) = (Captured::new()?, Events::default());
    let status = Run::prepare(&job, captured.streams(), &events, None)?.finish()?;
    Ok(Output { status, stdout: end_of(&captured.output)?, stderr: end_of(&captured.errors)? })
}

/// Standard streams that are files in memory, so that nobody has to read while the program runs.
pub struct Captured {
    pub input: File,
    pub output: File,
    pub errors: File,
}

impl Captured {
    pub fn new() -> Result<Self> {
        let empty = || fd::anonymous_file(b"");
        Ok(Self { input: empty()?, output: empty()?, errors: empty()? })
    }

    pub fn streams(&self) -> [std::os::fd::BorrowedFd<'_>; 3] {
        [self.input.as_fd(), self.output.as_fd(), self.errors.as_fd()]
    }
}

pub fn end_of(mut file: &File) -> Result<Vec<u8>> {
    file.seek(std::io::SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
