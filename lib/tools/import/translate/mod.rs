//! Translating a client's entry into one of ours. Nothing is fetched, started or written here.

mod container;
mod draft;
mod env_file;
mod keys;
mod launchers;
mod local;
mod reach;
mod remote;
mod scope;
mod uv;
mod words;

use anyhow::{Context, Result, ensure};

pub use draft::{Draft, ImportedKey, Origin};
pub use scope::Scope;

use super::foreign::{Foreign, Variables};
use crate::policy::config::{Entry, Name, Network};
use crate::tools::catalog;
use env_file::Reader;
use launchers::Launcher;

/// The sandbox sets these itself, and the host's values would mean nothing inside.
#[rustfmt::skip]
const SET_BY_THE_SANDBOX: [&str; 9] = [
    "PATH", "HOME", "TMPDIR", "NODE_PATH", "VIRTUAL_ENV", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
    "NO_PROXY",
];

/// Translates one entry. `hosts` are those that the user gave with `--network`.
pub fn translate(name: Name, foreign: Foreign, scope: &Scope, hosts: &[String]) -> Result<Draft> {
    let entry = Entry::named(name);
    let mut draft = Draft { entry, package: None, image: None, keys: vec![], notes: vec![] };
    if let Some(url) = &foreign.url {
        remote::fill(&mut draft, url, &foreign.headers, scope)?;
    } else {
        draft.fill_from_command(foreign, scope)?;
    }
    if draft.entry.url.is_some() {
        ensure!(hosts.is_empty(), "--network has no effect on a remote server");
    } else {
        draft.settle_network(hosts)?;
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
        env.extend(foreign.env);
        let (launcher, mut args) = launchers::recognise(foreign.words, &mut env)?;
        let (mut volumes, mut is_offline) = (None, false);
        match launcher {
            Launcher::Bridge => return remote::fill_from_bridge(self, args, &env, scope),
            Launcher::Package { spec, program, options } => {
                launchers::check_registry(&spec, &env, scope)?;
                if spec.starts_with("pypi:") {
                    options.fill(self, &mut env, scope)?;
                }
                self.package = Some(scope.expand_plain(&spec, &mut self.notes)?);
                self.entry.command.extend(program);
            }
            Launcher::Container(engine) => {
                self.entry.engine = Some(engine);
                let run = container::read(self, args, &env, scope)?;
                (args, env, volumes) = (run.args, run.env, Some(run.volumes));
                is_offline = run.is_offline;
            }
            Launcher::Local(program) => args = local::fill(self, &program, args, scope)?,
        }

        let known = self.package.as_deref().or(self.image.as_deref()).and_then(catalog::recognise);
        known.inspect(|profile| profile.move_keys_to_variables(&mut args, &mut env));
        self.fill_args(&args, scope)?;
        for (name, value) in &env {
            if SET_BY_THE_SANDBOX.contains(&name.to_uppercase().as_str()) {
                self.notes.push(format!("{name} is left out, since the sandbox sets it"));
            } else {
                self.fill_variable(name, value, known, scope)?;
            }
        }
        match volumes {
            Some(volumes) => container::mount(self, &volumes, scope)?,
            None => reach::propose_mounts(self, known, scope)?,
        }
        if is_offline { Ok(()) } else { reach::propose_hosts(self, known) }
    }

    fn settle_network(&mut self, named: &[String]) -> Result<()> {
        if !named.is_empty() {
            self.entry.network = Network::from_words(named).context("--network")?;
        }
        if let Some(key) = self.keys.first() {
            ensure!(
                !self.entry.network.listed().is_empty(),
                "it has a key ({}), and nothing says which host that is for; \
                 import it again with --network NAME=HOST",
                key.position
            );
        }
        Ok(())
    }
}
