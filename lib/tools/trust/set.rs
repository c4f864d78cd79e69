//! How a server is installed and started: flags of `mcp-trust add`, and `mcp-trust set`.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::lazy;
use super::record::EditLock;
use crate::base::places::Places;
use crate::base::{files, input_limits};
use crate::policy::config::{self, Entry, OnDrift, Size};
use crate::policy::spec::{Catalog, Spec};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Installing and starting")]
pub struct SetupArgs {
    /// Run npm's install scripts, or build PyPI releases that have no wheel, in a sandbox with no
    /// mounts and no credentials
    #[arg(long)]
    build: bool,

    /// Another PyPI package to install beside the server's, as in 'pydantic<2.12'
    #[arg(long, value_name = "REQUIREMENT")]
    with: Vec<String>,

    /// A limit on a PyPI dependency, as in 'mcp<2', or a file of them; `add` also reads UV_CONSTRAINT
    #[arg(long, alias = "constraints", value_name = "REQUIREMENT")]
    constraint: Vec<String>,

    /// The Python for a PyPI package, as in 3.12 [default: one that the package accepts]
    #[arg(long, value_name = "VERSION")]
    python: Option<String>,

    /// The server's memory limit, as in 2GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,

    /// What a session does when the manifest is not the approved one [default: the config's]
    #[arg(long, value_name = "WHAT")]
    on_drift: Option<OnDrift>,

    /// Start it at its first call, and stop it when it is idle; for a server that keeps no state
    #[arg(long)]
    lazy: bool,

    /// Stop it after this long without a call, until the next [default: never; with --lazy, 300]
    #[arg(long, value_name = "SECONDS")]
    idle_timeout: Option<f64>,
}

impl SetupArgs {
    pub fn fill(&self, entry: &mut Entry) -> Result<()> {
        entry.build |= self.build;
        extend(&mut entry.with, self.with.clone());
        for typed in &self.constraint {
            let is_file = typed.contains('/') || typed.ends_with(".txt");
            let found =
                if is_file { read_requirements(typed.as_ref())? } else { vec![typed.clone()] };
            extend(&mut entry.constraints, found);
        }
        entry.python = self.python.clone().or(entry.python.take());
        entry.memory = self.memory.or(entry.memory);
        entry.on_drift = self.on_drift.or(entry.on_drift);
        if let Some(seconds) = self.idle_timeout {
            entry.idle_timeout = Some(seconds.try_into().map_err(anyhow::Error::msg)?);
        }
        if self.lazy {
            lazy::apply(entry);
        }
        Ok(())
    }
}

fn extend(list: &mut Vec<String>, mut more: Vec<String>) {
    more.retain(|it| !list.contains(it));
    list.append(&mut more);
}

pub fn read_requirements(file: &Path) -> Result<Vec<String>> {
    let text = files::read_existing(file, input_limits::CONFIG_BYTES)?;
    config::requirements_in(&text).with_context(|| file.display().to_string())
}

/// Copies the shell's `UV_CONSTRAINT` into a new entry, so that its updates keep to it too.
pub fn adopt_shell_constraints(entry: &mut Entry) -> Result<()> {
    for file in env::var("UV_CONSTRAINT").unwrap_or_default().split_whitespace() {
        extend(&mut entry.constraints, read_requirements(file.as_ref()).context("UV_CONSTRAINT")?);
    }
    Ok(())
}

/// Edits an entry, and gives its spec before and after. Nothing is approved.
pub fn set(
    places: &Places,
    name: &str,
    setup: &SetupArgs,
    variables: &[String],
) -> Result<(Spec, Spec)> {
    let edit_lock = EditLock::acquire(places)?;
    let old = Catalog::open(places.clone())?.spec(name)?;
    let mut new = old.clone();
    setup.fill(&mut new.entry)?;
    for pair in variables {
        let (name, value) = pair.split_once('=').context("--env takes NAME=VALUE")?;
        new.entry.env.insert(name.to_owned(), value.to_owned());
    }
    config::check_entry(&new.entry, &new.credentials)
        .with_context(|| format!("server `{name}`"))?;
    edit_lock.write_entry(Some(&old.entry), &new.entry)?;
    Ok((old, new))
}
