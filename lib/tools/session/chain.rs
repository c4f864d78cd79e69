//! The command lines of one server's chain, which the driver runs and `--explain` prints.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use super::spec_text::SpecText;
use crate::base::places::{self, Places};
use crate::base::text::shell_line;
use crate::enforce::guard::ServerCommand;
use crate::enforce::log;
use crate::os;
use crate::policy::config::Name;
use crate::policy::flags::CallerArgs;

pub struct Chain {
    places: Places,
    caller: CallerArgs,
    session: Name,
}

impl Chain {
    pub fn new(places: Places, caller: &CallerArgs) -> Result<Self> {
        Ok(Self { places, caller: caller.clone(), session: log::new_session_id()? })
    }

    fn place_flags(&self) -> Result<Vec<&str>> {
        let workspace = ["--workspace".as_ref(), self.places.workspace.as_os_str()];
        self.places
            .config_flags()
            .into_iter()
            .chain(workspace)
            .map(|it| utf8(it.as_ref()))
            .collect()
    }

    /// The command line of `mcp-trust`. `action` is a subcommand with its flags.
    fn trust_words(&self, action: &[&str], names: &[&str]) -> Result<Vec<String>> {
        step("mcp-trust", &[action, &self.place_flags()?, &["--"], names].concat())
    }

    /// The command line of a guard, up to what says which server it is for.
    fn guard_words(&self) -> Result<Vec<String>> {
        let CallerArgs { role, actor, quiet } = &self.caller;
        let mut guard =
            step("mcp-guard", &["--session", self.session.as_str(), "--role", &role.to_string()])?;
        guard.extend(actor.iter().map(|actor| format!("--actor={actor}")));
        guard.extend(quiet.then(|| "--quiet".to_owned()));
        Ok(guard)
    }

    /// The session as a script with every step spelled out. The driver saves processes by leaving
    /// out those whose work a guard does for itself.
    pub fn explain(&self, spec: &SpecText) -> Result<String> {
        let [show, resolve, guard, transport] = [
            self.trust_words(&["show"], &[spec.name().as_str()])?,
            step("mcp-bind", &["resolve"])?,
            self.guard_words()?,
            step(ServerCommand::step_for(spec.is_remote()), &[])?,
        ]
        .map(shell_line);
        Ok(format!(
            "#!/bin/sh\n\
             # The session of `{}`, with the MCP client on standard input and output.\n\
             spec=$(mktemp) || exit 2\n\
             trap 'rm -f \"$spec\"' EXIT\n\
             # Config and lock to spec, then the verdicts on its bindings. The guard reports a refusal.\n\
             {show} |\n    {resolve} >\"$spec\"\n\
             {guard} --follow --spec \"$spec\" -- \\\n    {transport} --spec \"$spec\"\n",
            spec.name()
        ))
    }

    /// The servers of a session with these names, or with none, in the order of the config.
    pub fn servers(&self, names: &[&str]) -> Result<Vec<String>> {
        let words = self.trust_words(&["names", "--role", &self.caller.role.to_string()], names)?;
        serde_json::from_slice(&output_of(&words)?).context("mcp-trust printed no names")
    }

    /// One spec for each name, in their order.
    pub fn specs(&self, names: &[&str]) -> Result<Vec<SpecText>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let shown = String::from_utf8(output_of(&self.trust_words(&["show"], names)?)?)?;
        let specs = shown.lines().map(SpecText::parse).collect::<Result<Vec<_>>>()?;
        ensure!(specs.len() == names.len(), "mcp-trust did not print every spec");
        Ok(specs)
    }

    pub fn spec(&self, name: &str) -> Result<SpecText> {
        Ok(self.specs(&[name])?.remove(0))
    }

    /// A guard for this spec, ready to be spawned from the main thread.
    pub fn guard(&self, spec: &SpecText) -> Result<Command> {
        let mut command = self.guard_command()?;
        let number = os::fd::pass_to(&mut command, os::fd::anonymous_file(spec.text.as_bytes())?);
        command.args(["--follow", "--spec", &format!("/dev/fd/{number}")]);
        Ok(command)
    }

    /// The same for a guard that reads the config itself.
    pub fn guard_by_name(&self, name: &Name) -> Result<Command> {
        let mut command = self.guard_command()?;
        command.args(self.place_flags()?).arg(name.as_str());
        Ok(command)
    }

    fn guard_command(&self) -> Result<Command> {
        let mut command = command_of(&self.guard_words()?);
        os::process::end_with_this_process(&mut command);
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

/// Runs `mcp-trust` and returns its output. If it fails, its stderr becomes the error.
fn output_of(words: &[String]) -> Result<Vec<u8>> {
    let ran = command_of(words).stdin(Stdio::null()).output();
    let Output { status, stdout, stderr } =
        ran.with_context(|| format!("cannot start {}", words[0]))?;
    let complaint = String::from_utf8_lossy(&stderr);
    let complaint = complaint.trim_start_matches("mcp-trust: ").trim_end();
    let exit = os::process::describe_exit(status);
    ensure!(status.success() || !complaint.is_empty(), "a step {exit}");
    ensure!(status.success(), "{complaint}");
    Ok(stdout)
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}
