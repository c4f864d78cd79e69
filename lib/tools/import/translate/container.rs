//! `docker run` and `podman run`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::env_file::Reader;
use super::words::Words;
use super::{Draft, Scope, mounts};
use crate::base::text::excerpt;
use crate::policy::config::Access;
use crate::tools::import::foreign::{Variables, reference};

/// Options that are dropped, because the sandbox does their job itself.
#[rustfmt::skip]
const IDLE_FLAGS: [&str; 10] =
    ["-i", "-t", "-it", "-ti", "--interactive", "--tty", "--rm", "--init", "--read-only", "--quiet"];
#[rustfmt::skip]
const IDLE_OPTIONS: [&str; 12] = [
    "--name", "--pull", "--platform", "-u", "--user", "--userns", "-l",
    "--label", "--cap-drop", "--security-opt", "--log-driver", "--add-host",
];
const HOST_NAMES: [&str; 2] = ["host.docker.internal", "host.containers.internal"];

pub struct Run {
    pub args: Vec<String>,
    /// Only what the options hand to the container.
    pub env: Variables,
    pub volumes: Vec<Volume>,
    /// Whether it was told to have no network.
    pub is_offline: bool,
}

pub struct Volume {
    source: PathBuf,
    target: String,
    access: Access,
}

/// Parses the engine's command line. `outer` holds the variables of the engine's own process.
pub fn read(draft: &mut Draft, args: Vec<String>, outer: &Variables, scope: &Scope) -> Result<Run> {
    let (mut words, mut env, mut volumes) = (Words::new(args), Variables::new(), Vec::new());
    let (mut from_files, mut is_offline) = (Variables::new(), false);
    let passed = |name: &str| outer.get(name).cloned().unwrap_or_else(|| reference(name));
    while let Some(option) = words.option() {
        let option = option.as_str();
        let mut value = || words.value_of(option);
        match option {
            _ if IDLE_FLAGS.contains(&option) => {}
            _ if IDLE_OPTIONS.contains(&option) => {
                value()?;
                draft
                    .notes
                    .push(format!("its {option} is left out, since the sandbox decides that"));
            }
            "-e" | "--env" => {
                let pair = value()?;
                match pair.split_once('=') {
                    Some((name, value)) => env.insert(name.to_owned(), value.to_owned()),
                    None => env.insert(pair.clone(), passed(&pair)),
                };
            }
            "--network" | "--net" => {
                is_offline = value()? == "none";
                if !is_offline {
                    draft.notes.push(format!("its {option} is left out; it reaches listed hosts"));
                }
            }
            "--env-file" => {
                from_files.extend(draft.read_env_file(
                    &value()?,
                    Reader::Engine(&passed),
                    scope,
                )?);
            }
            "-v" | "--volume" | "--mount" => {
                let written = scope.expand_plain(&value()?, &mut draft.notes)?;
                volumes.push(Volume::read(&written, option == "--mount", scope)?);
            }
            "--entrypoint" => draft.entry.command = vec![value()?],
            "-m" | "--memory" => draft.entry.memory = Some(value()?.parse()?),
            "--cpus" => draft.entry.cpus = Some(value()?.parse().context(option.to_owned())?),
            "--pids-limit" => draft.entry.pids = Some(value()?.parse().context(option.to_owned())?),
            other => bail!("its container asks for {}, which is never granted", excerpt(other)),
        }
    }
    // `--env` wins over a file, in whichever order they are given.
    env = from_files.into_iter().chain(env).collect();
    let image = words.operand().context("its container has no image")?;
    draft.image = Some(scope.expand_plain(&image, &mut draft.notes)?);
    let mut args = words.into_rest();
    for word in args.iter_mut().chain(env.values_mut()) {
        HOST_NAMES.iter().for_each(|name| *word = word.replace(name, "localhost"));
    }
    Ok(Run { args, env, volumes, is_offline })
}

impl Volume {
    fn read(written: &str, has_fields: bool, scope: &Scope) -> Result<Self> {
        let parts: Vec<_> = written.split(if has_fields { ',' } else { ':' }).collect();
        let field = |names: &[&str]| {
            let mut pairs = parts.iter().filter_map(|part| part.split_once('='));
            pairs.find(|(name, _)| names.contains(name)).map(|(_, value)| value)
        };
        let (source, target) = match has_fields {
            true => (field(&["src", "source"]), field(&["dst", "destination", "target"])),
            false => (parts.first().copied(), parts.get(1).copied()),
        };
        let source = source.filter(|source| source.starts_with(['/', '.', '~', '$']));
        let (source, target) = source.zip(target).with_context(|| {
            format!("its volume `{}` is not a folder of this machine", excerpt(written))
        })?;
        let is_read_only = |flag: &str| {
            let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
            ["ro", "readonly"].contains(&name) && !["0", "false"].contains(&value)
        };
        let mut flags = parts.iter().flat_map(|part| part.split(','));
        let access = if flags.any(is_read_only) { Access::Read } else { Access::Write };
        let target = target.trim_end_matches('/').to_owned();
        Ok(Self { source: scope.locate(source), target, access })
    }

    /// Translates a container path inside this volume to its host path.
    fn on_the_host(&self, word: &str) -> Option<String> {
        let (option, path) = mounts::split_option(word);
        let rest =
            path.strip_prefix(&self.target).filter(|it| it.is_empty() || it.starts_with('/'));
        Some(format!("{option}{}{}", self.source.display(), rest?))
    }

    fn is_below(&self, word: &str) -> bool {
        word.starts_with('/') && std::path::Path::new(&self.target).starts_with(word)
    }
}

/// Turns volumes into mounts. Mounts appear at their host paths, so arguments that name them are
/// rewritten.
pub fn mount(draft: &mut Draft, volumes: &[Volume], scope: &Scope) -> Result<()> {
    let entry = &mut draft.entry;
    for volume in volumes {
        ensure!(
            volume.source.as_os_str() == volume.target.as_str()
                || entry.args.iter().any(|word| volume.is_below(word))
                || (entry.args.iter().chain(entry.env.values()))
                    .any(|word| volume.on_the_host(word).is_some()),
            "its image expects a folder at {}, and mounts are seen at their host paths; \
             name the folder in an argument or a variable",
            excerpt(&volume.target)
        );
        ensure!(
            !(scope.may_be_anyones && volume.source.is_file()),
            "its volume {} is a single file, which a project's or a plugin's entry is not given",
            volume.source.display()
        );
        mounts::add_mount(entry, &volume.source, volume.access, false, scope)?;
    }
    let translate = |word: &str| {
        let holders =
            volumes.iter().filter_map(|it| Some((it.target.len(), it.on_the_host(word)?)));
        holders.max().map(|(_, word)| word)
    };
    for value in entry.env.values_mut() {
        *value = translate(value).unwrap_or(value.clone());
    }
    let on_the_host = |word: &String| {
        let below = volumes.iter().filter(|volume| volume.is_below(word));
        let below: Vec<_> = below.map(|volume| volume.source.display().to_string()).collect();
        match translate(word) {
            None if !below.is_empty() => below,
            translated => vec![translated.unwrap_or(word.clone())],
        }
    };
    entry.args = entry.args.iter().flat_map(on_the_host).collect();
    Ok(())
}
