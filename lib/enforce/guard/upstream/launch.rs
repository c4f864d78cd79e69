//! The command that stands between the guard and a server.

use std::env;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::base::places;
use crate::os;
use crate::policy::events::Events;
use crate::policy::spec::Spec;

const STEPS: [&str; 2] = ["mcp-run", "mcp-http"];

pub enum ServerCommand {
    /// `mcp-run` or `mcp-http`, handed the very spec that the guard checked.
    Step,
    /// As given after `--`. A word that is the guard's own `spec_file` stands for the spec that
    /// holds at each start.
    Given { words: Vec<OsString>, names_a_step: bool, spec_file: Option<PathBuf> },
}

impl ServerCommand {
    /// As its first argument, this makes `mcp-guard` be `mcp-run`.
    pub const AS_RUN: &str = "--as-run";

    /// From the words after `--`, of which there may be none.
    pub fn of(words: Vec<OsString>, spec_file: Option<PathBuf>) -> Self {
        match words.is_empty() {
            true => Self::Step,
            false => Self::Given { names_a_step: holds_a_step(&words), words, spec_file },
        }
    }

    pub fn step_for(is_remote: bool) -> &'static str {
        STEPS[usize::from(is_remote)]
    }

    /// Whether a report of a sandbox or a remote transport can be expected. If not, the command is
    /// a host process, and can be refused before it runs.
    pub fn names_a_step(&self) -> bool {
        !matches!(self, Self::Given { names_a_step: false, .. })
    }

    /// Whether the command is handed the guard's spec, instead of reading the config for itself.
    pub fn takes_spec(&self) -> bool {
        !matches!(self, Self::Given { spec_file: None, .. })
    }

    /// Starts it with piped stdio. A step writes its events to `events`.
    pub fn spawn(&self, spec: &Spec, events: UnixStream) -> Result<Child> {
        let mut command = match self {
            Self::Step => {
                let mut command = step_command(Self::step_for(spec.entry.url.is_some()))?;
                command.arg("--spec");
                pass_spec(&mut command, spec)?;
                command
            }
            Self::Given { words, spec_file, .. } => {
                let (program, args) = words.split_first().context("no command follows --")?;
                let mut command = match program.to_str().filter(|name| STEPS.contains(name)) {
                    Some(step) => step_command(step)?,
                    None => Command::new(program),
                };
                for word in args {
                    match spec_file.as_ref().is_some_and(|file| file == word) {
                        true => pass_spec(&mut command, spec)?,
                        false => _ = command.arg(word),
                    }
                }
                command
            }
        };
        if self.names_a_step() {
            let number = os::fd::pass_to(&mut command, events);
            command.env(Events::VARIABLE, number.to_string());
            // So that a step given a bare name finds the entry that the guard did.
            command
                .env("MCP_CONFINE_CONFIG", &spec.places.config)
                .env("MCP_CONFINE_DATA", &spec.places.data);
        } else {
            let kept = ["HOME", "LANG", "PATH"]
                .into_iter()
                .filter_map(|name| Some((name, env::var_os(name)?)));
            command.env_clear().envs(kept).env("TZ", "UTC").envs(&spec.entry.env);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))
    }
}

/// The guard's program holds `mcp-run` too. Starting that one lets the two processes share their
/// code, which is most of their memory.
fn step_command(step: &str) -> Result<Command> {
    if step != "mcp-run" || os::IS_MACOS {
        return Ok(Command::new(places::sibling(step)?));
    }
    let mut command = Command::new(places::sibling("mcp-guard")?);
    command.arg0(places::sibling(step)?).arg(ServerCommand::AS_RUN);
    Ok(command)
}

/// Adds an argument that names the spec, in a file that only the child can open.
fn pass_spec(command: &mut Command, spec: &Spec) -> Result<()> {
    let number = os::fd::pass_to(command, os::fd::anonymous_file(&serde_json::to_vec(spec)?)?);
    command.arg(format!("/dev/fd/{number}"));
    Ok(())
}

/// Past the first word only our own step's path counts: `uvx mcp-run` is someone else's program.
fn holds_a_step(words: &[OsString]) -> bool {
    let ours: Vec<_> = STEPS.iter().filter_map(|step| places::sibling(step).ok()).collect();
    let is_known = |path: &Path| ours.iter().any(|step| step == path);
    let is_ours = |word: &str| {
        let path = Path::new(word);
        word.contains('/')
            && (is_known(path) || path.canonicalize().is_ok_and(|real| is_known(&real)))
    };
    let in_shell_line =
        |word: &str| shlex::split(word).unwrap_or_default().iter().any(|word| is_ours(word));
    let mut texts = words.iter().filter_map(|word| word.to_str());
    words.first().is_some_and(|program| STEPS.iter().any(|step| program == step))
        || texts.any(|word| is_ours(word) || in_shell_line(word))
}
