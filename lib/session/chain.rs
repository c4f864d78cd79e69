//! The command lines of one server's chain. The driver runs them and `--explain` prints them, from
//! the same words.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::config::{Entry, Name};
use crate::flags::CallerArgs;
use crate::guard::ServerCommand;
use crate::places::{self, Places};
use crate::text::shell_line;
use crate::{audit, sys};

pub struct Chain {
    pub places: Places,
    caller: CallerArgs,
    session: Name,
}

impl Chain {
    pub fn new(places: Places, caller: &CallerArgs) -> Result<Self> {
        Ok(Self { places, caller: caller.clone(), session: audit::new_session_id()? })
    }

    fn show_words(&self, entries: &[&Entry]) -> Result<Vec<String>> {
        let mut words = step("mcp-trust", &["show", "--config", utf8(&self.places.config)?])?;
        words.extend(["--workspace".into(), utf8(&self.places.workspace)?.into()]);
        words.extend(entries.iter().map(|entry| entry.name.to_string()));
        Ok(words)
    }

    fn resolve_words() -> Result<Vec<String>> {
        step("mcp-bind", &["resolve"])
    }

    /// The guard's words and the transport's. Each is followed by the spec's file.
    fn guard_words(&self, entry: &Entry) -> Result<[Vec<String>; 2]> {
        let CallerArgs { role, actor, quiet } = &self.caller;
        let mut guard =
            step("mcp-guard", &["--session", self.session.as_str(), "--role", &role.to_string()])?;
        guard.extend(actor.iter().map(|actor| format!("--actor={actor}")));
        guard.extend(quiet.then(|| "--quiet".to_owned()));
        guard.push("--spec".into());
        Ok([guard, step(ServerCommand::step_for(entry), &["--spec"])?])
    }

    pub fn explain(&self, entry: &Entry) -> Result<String> {
        let [guard, transport] = self.guard_words(entry)?.map(shell_line);
        let (show, resolve) =
            (shell_line(self.show_words(&[entry])?), shell_line(Self::resolve_words()?));
        Ok(format!(
            "#!/bin/sh\n\
             # The session of `{}`, with the MCP client on standard input and output.\n\
             spec=$(mktemp) || exit 2\n\
             trap 'rm -f \"$spec\"' EXIT\n\
             # Config and lock to spec, then the verdicts on its bindings. The guard reports a refusal.\n\
             {show} |\n    {resolve} >\"$spec\"\n\
             {guard} \"$spec\" -- \\\n    {transport} \"$spec\"\n",
            entry.name
        ))
    }

    /// One spec for each entry, in their order.
    pub fn specs(&self, entries: &[&Entry]) -> Result<Vec<String>> {
        let piped = |words: Vec<String>, input: Stdio| {
            let mut command = command_of(&words);
            command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
            command.spawn().with_context(|| format!("cannot start {}", words[0]))
        };
        let mut show = piped(self.show_words(entries)?, Stdio::null())?;
        let shown = show.stdout.take().context("mcp-trust has no output")?;
        let resolved = piped(Self::resolve_words()?, shown.into())?.wait_with_output()?;
        let shown = show.wait_with_output()?;
        // A refused binding is exit 1. The guard withholds that server, and says why.
        for (output, most) in [(&shown, 0), (&resolved, 1)] {
            if output.status.code().is_none_or(|code| code > most) {
                bail!("{}", String::from_utf8_lossy(&output.stderr).trim_end());
            }
        }
        let specs: Vec<_> =
            String::from_utf8(resolved.stdout)?.lines().map(str::to_owned).collect();
        anyhow::ensure!(specs.len() == entries.len(), "mcp-bind resolve did not print every spec");
        Ok(specs)
    }

    /// The guard with its transport, ready to be spawned from the main thread.
    pub fn guard(&self, entry: &Entry, spec: &str) -> Result<Command> {
        let [guard, transport] = self.guard_words(entry)?;
        let mut command = command_of(&guard);
        let file = format!(
            "/dev/fd/{}",
            sys::fd::pass_to(&mut command, sys::fd::anonymous_file(spec.as_bytes())?)
        );
        command.args([&file, "--"]).args(transport).arg(file);
        sys::process::end_with_this_process(&mut command);
        Ok(command)
    }
}

fn step(name: &str, args: &[&str]) -> Result<Vec<String>> {
    let program = places::sibling(name)?;
    Ok([&[utf8(&program)?], args].concat().into_iter().map(str::to_owned).collect())
}

fn command_of(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}
