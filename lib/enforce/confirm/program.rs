//! The `confirm` program: it reads the question as JSON, and exits 0 to allow. If it also prints
//! `always`, a grant is kept for later sessions.

use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Answer, Question, Wait};
use crate::base::host_programs::HostPrograms;
use crate::base::places::{self, Places};
use crate::os;
use crate::os::process::Watched;

/// The `confirm` program, without its arguments.
pub fn program_command(places: &Places, program: &str) -> Result<Command> {
    match program {
        "mcp-confirm" => {
            HostPrograms::configured_command(places, &places::sibling(program)?.to_string_lossy())
        }
        _ => HostPrograms::configured_command(places, program)
            .with_context(|| format!("`{program}`")),
    }
}

pub fn ask_program(
    places: &Places,
    words: &[String],
    question: &Question,
    wait: &Wait,
) -> Result<Answer> {
    let (program, args) = words.split_first().context("`confirm` is empty")?;
    let input = os::fd::anonymous_file((serde_json::to_string(question)? + "\n").as_bytes())?;
    let output = os::fd::anonymous_file(b"")?;
    let mut command = program_command(places, program)?;
    // The workspace is no place to run in, since a server may write there.
    command.args(args).stdin(input).stdout(output.try_clone()?).current_dir(places.config_folder());
    // Its own process group lets us stop it together with any dialog that it opened.
    let child =
        command.process_group(0).spawn().with_context(|| format!("cannot start {program}"))?;

    let child = Arc::new(Watched::leading_group(child));
    let (watched, (sender, ended)) = (Arc::clone(&child), mpsc::channel());
    thread::spawn(move || sender.send(watched.reap()));
    let status = wait.until(|pause| ended.recv_timeout(pause).ok());
    thread::spawn(move || child.stop(Duration::ZERO));
    let mut printed = [0; 8];
    let length = output.read_at(&mut printed, 0)?;
    Ok(match status {
        None => Answer::TimedOut,
        Some(status) if !status.success() => Answer::No,
        Some(_) if printed[..length].trim_ascii_end() == b"always" => Answer::Always,
        Some(_) => Answer::Yes,
    })
}
