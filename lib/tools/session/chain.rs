//! The command lines of one server's chain. The driver runs them and `--explain` prints them, from
//! the same words.

use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use super::resolved::Resolved;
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

    /// The command line of `mcp-trust`. `action` is a subcommand with its flags.
    fn trust_words(&self, action: &[&str], names: &[&str]) -> Result<Vec<String>> {
        let Places { config, workspace, .. } = &self.places;
        let places = ["--config", utf8(config)?, "--workspace", utf8(workspace)?];
        step("mcp-trust", &[action, &places, &["--"], names].concat())
    }

    fn resolve_words() -> Result<Vec<String>> {
        step("mcp-bind", &["resolve"])
    }

    /// The command lines of the guard and the transport, each without the spec file that ends it.
    fn guard_words(&self, spec: &Resolved) -> Result<[Vec<String>; 2]> {
        let CallerArgs { role, actor, quiet } = &self.caller;
        let mut guard =
            step("mcp-guard", &["--session", self.session.as_str(), "--role", &role.to_string()])?;
        guard.extend(actor.iter().map(|actor| format!("--actor={actor}")));
        guard.extend(quiet.then(|| "--quiet".to_owned()));
        guard.extend(["--follow", "--spec"].map(String::from));
        Ok([guard, step(ServerCommand::step_for(spec.is_remote()), &["--spec"])?])
    }

    pub fn explain(&self, spec: &Resolved) -> Result<String> {
        let [guard, transport] = self.guard_words(spec)?.map(shell_line);
        let (show, resolve) = (
            shell_line(self.trust_words(&["show"], &[spec.name().as_str()])?),
            shell_line(Self::resolve_words()?),
        );
        Ok(format!(
            "#!/bin/sh\n\
             # The session of `{}`, with the MCP client on standard input and output.\n\
             spec=$(mktemp) || exit 2\n\
             trap 'rm -f \"$spec\"' EXIT\n\
             # Config and lock to spec, then the verdicts on its bindings. The guard reports a refusal.\n\
             {show} |\n    {resolve} >\"$spec\"\n\
             {guard} \"$spec\" -- \\\n    {transport} \"$spec\"\n",
            spec.name()
        ))
    }

    /// The servers of a session with these names, or with none, in the order of the config.
    pub fn servers(&self, names: &[&str]) -> Result<Vec<String>> {
        let words = self.trust_words(&["names", "--role", &self.caller.role.to_string()], names)?;
        let listed = finish(spawn(&words, Stdio::null())?, 0)?;
        serde_json::from_slice(&listed).context("mcp-trust printed no names")
    }

    /// One spec for each name, in their order.
    pub fn specs(&self, names: &[&str]) -> Result<Vec<Resolved>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut show = spawn(&self.trust_words(&["show"], names)?, Stdio::null())?;
        let shown = show.stdout.take().context("mcp-trust has no output")?;
        // A refused binding is exit 1. The guard withholds that server, and says why.
        let resolved = finish(spawn(&Self::resolve_words()?, shown.into())?, 1);
        finish(show, 0)?;
        let specs =
            str::from_utf8(&resolved?)?.lines().map(Resolved::parse).collect::<Result<Vec<_>>>()?;
        ensure!(specs.len() == names.len(), "mcp-bind resolve did not print every spec");
        Ok(specs)
    }

    pub fn spec(&self, name: &str) -> Result<Resolved> {
        Ok(self.specs(&[name])?.remove(0))
    }

    /// The guard with its transport, ready to be spawned from the main thread.
    pub fn guard(&self, spec: &Resolved) -> Result<Command> {
        let [guard, transport] = self.guard_words(spec)?;
        let mut command = command_of(&guard);
        let file = format!(
            "/dev/fd/{}",
            os::fd::pass_to(&mut command, os::fd::anonymous_file(spec.text.as_bytes())?)
        );
        command.args([&file, "--"]).args(transport).arg(file);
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

fn spawn(words: &[String], input: Stdio) -> Result<Child> {
    let mut command = command_of(words);
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().with_context(|| format!("cannot start {}", words[0]))
}

/// Waits for a step and returns its output. If its status is above `most`, its stderr becomes the
/// error.
fn finish(step: Child, most: i32) -> Result<Vec<u8>> {
    let Output { status, stdout, stderr } = step.wait_with_output()?;
    let complaint = String::from_utf8_lossy(&stderr);
    let is_done = status.code().is_some_and(|code| code <= most);
    ensure!(is_done || !complaint.is_empty(), "a step {}", os::process::describe_exit(status));
    ensure!(is_done, "{}", complaint.trim_start_matches("mcp-trust: ").trim_end());
    Ok(stdout)
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}
