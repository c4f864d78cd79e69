//! Translating a client's entry into one of ours. Nothing is fetched, started or written here.

mod aws;
mod container;
mod draft;
mod env_file;
mod hosts;
mod key_file;
mod keys;
mod launchers;
mod local;
mod mounts;
mod remote;
mod scope;
mod uv;
mod words;

use anyhow::{Context, Result, ensure};

pub use draft::{Draft, ImportedKey, Origin, is_for_the_proxy};
pub use mounts::split_option;
pub use scope::{Scope, WORKSPACE};

use super::foreign::{Foreign, Variables};
use crate::base::text::excerpt;
use crate::policy::config::{Access, Entry, Name, Network, OnUnlisted};
use env_file::Reader;
use launchers::Launcher;

/// The sandbox sets these itself, and the host's values would mean nothing inside.
const SET_BY_THE_SANDBOX: [&str; 5] = ["PATH", "HOME", "TMPDIR", "NODE_PATH", "VIRTUAL_ENV"];

/// Translates one entry. `hosts` are those that the user gave with `--network`.
pub fn translate(name: Name, foreign: Foreign, scope: &Scope, hosts: &[String]) -> Result<Draft> {
    let entry = Entry::named(name);
    let mut draft = Draft { entry, package: None, image: None, keys: vec![], notes: vec![] };
    for key in &foreign.left_out {
        draft
            .notes
            .push(format!("its `{}` has no counterpart here, and is left out", excerpt(key)));
    }
    if let Some(url) = &foreign.url {
        remote::fill(&mut draft, url, &foreign, scope)?;
    } else {
        draft.fill_from_command(foreign, scope)?;
    }
    if draft.entry.url.is_some() {
        ensure!(hosts.is_empty(), "--network has no effect on a remote server");
    } else {
        draft.settle_network(hosts)?;
        aws::offer_default_profile(&mut draft, scope)?;
    }
    draft.notes.dedup();
    Ok(draft)
}

impl Draft {
    fn fill_from_command(&mut self, foreign: Foreign, scope: &Scope) -> Result<()> {
        let mut env = match &foreign.env_file {
            Some(file) => self.read_env_file(file, Reader::Editor, scope)?,
            None => Variables::new(),
        };
        env.extend(foreign.env.clone());
        let (launcher, mut args) = launchers::recognise(foreign.words, &mut env)?;
        let (mut volumes, mut is_offline) = (None, false);
        match launcher {
            Launcher::Bridge => return remote::fill_from_bridge(self, args, env, scope),
            Launcher::Package { spec, program, options } => {
                launchers::check_registry(&spec, &env, scope)?;
                let files = options.env_files.iter().map(|file| (file.clone(), false));
                self.add_env_files(files.collect(), &mut env, scope)?;
                if spec.starts_with("pypi:") {
                    options.fill(self, &mut env, scope)?;
                }
                self.package = Some(scope.expand_plain(&spec, &mut self.notes)?);
                self.entry.command.extend(program);
            }
            Launcher::Container(engine) => {
                self.entry.engine = Some(engine);
                let run = container::read(self, args, &env, scope)?;
                for name in env.keys().filter(|name| !run.env.contains_key(*name)) {
                    let name = excerpt(name);
                    self.notes.push(format!("{name} is left out, since no -e hands it on"));
                }
                (args, env, volumes) = (run.args, run.env, Some(run.volumes));
                is_offline = run.is_offline;
            }
            Launcher::Local(program) => {
                let (files, rest) = local::split_env_files(&program, args);
                self.add_env_files(files, &mut env, scope)?;
                args = local::fill(self, &program, rest, scope)?;
            }
        }

        let known = self.profile();
        known.inspect(|profile| profile.move_keys_to_variables(&mut args, &mut env));
        // A container had no `~/.aws` unless a volume gave it one.
        if volumes.is_none() {
            aws::inline_profile(self, &mut env, scope)?;
        }
        self.fill_args(&args, scope)?;
        for (name, value) in &env {
            if SET_BY_THE_SANDBOX.contains(&name.to_uppercase().as_str()) {
                self.notes.push(format!("{name} is left out, since the sandbox sets it"));
            } else if !self.note_proxy_variable(name, foreign.env.contains_key(name)) {
                self.fill_variable(name, value, scope)?;
            }
        }
        match volumes {
            Some(volumes) => container::mount(self, &volumes, scope)?,
            None => mounts::propose(self, known, scope)?,
        }
        self.entry.roots = !self.entry.mounts.is_empty() || !self.entry.host_mounts.is_empty();
        // It sees its own folder anyway. With a mount it also starts there, as it did before.
        if scope.is_fixed && self.entry.path == Some(local::spell(&scope.workspace)?) {
            let entry = &mut self.entry;
            entry.host_mounts.retain(|mount| Some(&mount.path) != entry.path.as_ref());
            mounts::add_mount(&mut self.entry, &scope.workspace, Access::Read, true, scope)?;
        }
        if is_offline {
            return Ok(());
        }
        (self.entry.on_unlisted, self.entry.ask_to_write) = (OnUnlisted::Ask, true);
        hosts::propose(self, known)
    }

    /// Reads the files that a launcher's `--env-file` options name, each with whether it may be missing.
    fn add_env_files(
        &mut self,
        files: Vec<(String, bool)>,
        env: &mut Variables,
        scope: &Scope,
    ) -> Result<()> {
        // A later file wins over an earlier one, and the entry's own variables over all.
        for (file, is_optional) in files.iter().rev() {
            if *is_optional && !scope.path(file, &mut self.notes)?.exists() {
                self.notes.push(format!("{} does not exist, and is left out", excerpt(file)));
                continue;
            }
            for (name, value) in self.read_env_file(file, Reader::Editor, scope)? {
                env.entry(name).or_insert(value);
            }
        }
        Ok(())
    }

    fn settle_network(&mut self, named: &[String]) -> Result<()> {
        if !named.is_empty() {
            self.entry.network = Network::from_words(named).context("--network")?;
            // As with `add`, hosts that the person spells out are the whole list.
            (self.entry.on_unlisted, self.entry.ask_to_write) = (OnUnlisted::Refuse, false);
        }
        if self.entry.on_unlisted == OnUnlisted::Ask && self.entry.network.is_none() {
            self.notes.push("you are asked about each host and folder that it needs".to_owned());
        }
        if let Some(key) = self.keys.first() {
            ensure!(
                !self.entry.network.listed().is_empty()
                    || self.entry.on_unlisted == OnUnlisted::Ask,
                "it has a key ({}) and no network; import it again with --network NAME=HOST",
                key.position
            );
        }
        Ok(())
    }
}
