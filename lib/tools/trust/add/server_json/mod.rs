//! `mcp-trust add --from server.json`: turning the official registry's format into flags.
//!
//! The publisher wrote the file, so it grants nothing. It names no hosts or folders, and its
//! options for the launcher are never passed on.

mod format;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::Value;

use crate::base::cli::output;
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::policy::config::{Name, Position, references};
use format::{Input, Package, Server, Transport};

/// The registries that a package may name. Any other may have a stranger's code under that name.
const PUBLIC_REGISTRIES: [&str; 3] =
    ["https://registry.npmjs.org", "https://pypi.org", "https://pypi.org/simple"];

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "From the registry's format")]
pub(super) struct FromArgs {
    /// A server.json, which gives the source, arguments, variables and keys; - is standard input
    #[arg(long, group = "source", value_name = "FILE")]
    from: Option<PathBuf>,

    /// Which of its sources to use [default: its first usable package, else its first remote]
    #[arg(long, requires = "from", value_parser = ["npm", "pypi", "oci", "remote"])]
    via: Option<String>,

    /// A value that the file asks for, never a key
    #[arg(long, requires = "from", value_name = "NAME=VALUE")]
    input: Vec<String>,
}

/// What the file says, in the form of the flags of `add`.
#[derive(Default)]
pub struct Described {
    pub name: String,
    pub package: Option<String>,
    pub image: Option<String>,
    pub url: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<String>,
    pub headers: Vec<String>,
    pub secrets: Vec<Secret>,
}

pub struct Secret {
    pub name: Name,
    pub position: Position,
    pub is_required: bool,
    /// The text around the key, if the stored value must have any.
    pub form: Option<String>,
}

struct Reader<'a> {
    /// The values of `--input`, each with whether the file has used it.
    inputs: BTreeMap<&'a str, (&'a str, bool)>,
    /// The values of `--env` and `--header`, which replace the file's.
    given: &'a [String],
    described: Described,
}

impl FromArgs {
    /// Reads the file, if there is one. `given` holds the values of `--env` and `--header`.
    pub fn read(&self, name: Option<&str>, given: &[String]) -> Result<Option<Described>> {
        let Some(file) = &self.from else { return Ok(None) };
        let text = files::read_input(file, input_limits::CONFIG_BYTES)?;
        self.describe(&text, name, given).map(Some).with_context(|| file.display().to_string())
    }

    fn describe(&self, text: &str, name: Option<&str>, given: &[String]) -> Result<Described> {
        let mut root: Value = serde_json::from_str(text)?;
        drop_nulls(&mut root);
        // The registry's API puts the file inside an object of its own.
        let root = root.get("server").unwrap_or(&root).clone();
        let server: Server = serde_json::from_value(root).context("it is not a server.json")?;

        let name = name.or(server.name.rsplit('/').next()).unwrap_or_default().to_owned();
        let described = Described { name, ..Described::default() };
        let mut reader = Reader { inputs: BTreeMap::new(), given, described };
        for pair in &self.input {
            let (name, value) = pair.split_once('=').context("--input takes NAME=VALUE")?;
            reader.inputs.insert(name, (value, false));
        }
        let is_wanted = |kind: &str| self.via.as_ref().is_none_or(|via| via == kind);
        let package =
            server.packages.iter().find(|it| it.is_usable() && is_wanted(&it.registry_type));
        match (package, server.remotes.first().filter(|_| is_wanted("remote"))) {
            (Some(package), _) => reader.read_package(package)?,
            (None, Some(remote)) => reader.read_remote(remote)?,
            (None, None) => {
                let kinds = server.packages.iter().map(|it| it.registry_type.as_str());
                let kinds = kinds.chain(server.remotes.iter().map(|_| "remote"));
                bail!(
                    "it has no {} that can be used; it lists: {}",
                    self.via.as_deref().unwrap_or("npm, pypi or oci package on stdio, or remote,"),
                    excerpt(&kinds.collect::<Vec<_>>().join(", "))
                );
            }
        }
        if let Some((name, _)) = reader.inputs.iter().find(|(_, (_, is_used))| !is_used) {
            bail!("it asks for no `{}`, which --input gives", excerpt(name));
        }
        Ok(reader.described)
    }
}

impl Reader<'_> {
    fn read_package(&mut self, package: &Package) -> Result<()> {
        let Package { identifier, registry_type: kind, .. } = package;
        let registry = package.registry_base_url.as_deref().map(|url| url.trim_end_matches('/'));
        let version = package.version.as_deref().filter(|it| !["", "latest"].contains(it));
        let versioned =
            |mark| version.map_or(identifier.clone(), |it| format!("{identifier}{mark}{it}"));
        let source = match (kind.as_str(), registry) {
            ("oci", _) => {
                let has_tag =
                    identifier.rsplit('/').next().is_some_and(|it| it.contains([':', '@']));
                let image = if has_tag { identifier.clone() } else { versioned(":") };
                let host = registry.and_then(|url| url.rsplit("://").next());
                let host = host.filter(|host| !image.starts_with(host));
                host.map_or(image.clone(), |host| format!("{host}/{image}"))
            }
            (_, Some(other)) if !PUBLIC_REGISTRIES.contains(&other) => bail!(
                "its package is from {}, and your registry may have another of that name; \
                 set that registry in your shell, and give --package",
                excerpt(other)
            ),
            ("npm", _) => format!("npm:{}", versioned("@")),
            _ => format!("pypi:{}", versioned("==")),
        };
        ensure!(
            !source.contains(['{', '$']),
            "`{}` is a template that its publisher fills in; take the file from the registry",
            excerpt(&source)
        );
        output::say(format_args!("its source is {}", excerpt(&source)));
        let described = &mut self.described;
        *(if kind == "oci" { &mut described.image } else { &mut described.package }) = Some(source);

        for option in &package.runtime_arguments {
            match variable_in(option).filter(|_| kind == "oci") {
                Some(variable) => self.read_named(&variable, "env")?,
                None if option.kind == "positional"
                    || ["-i", "--rm", "-y"].contains(&&*option.name) => {}
                None => output::say(format_args!(
                    "its launcher's option {} is left out, since the sandbox decides that",
                    excerpt(&option.name)
                )),
            }
        }
        package.environment_variables.iter().try_for_each(|it| self.read_named(it, "env"))?;
        package.package_arguments.iter().try_for_each(|argument| self.read_argument(argument))
    }

    fn read_remote(&mut self, remote: &Transport) -> Result<()> {
        let (value, variables) = (Some(remote.url.clone()), remote.variables.clone());
        let url = Input { value, variables, is_required: true, ..Input::default() };
        let url = self.value_of(&url, "its URL")?.unwrap_or_default();
        ensure!(
            !references::without(&url).contains('{'),
            "its URL has a {{…}} that the file does not describe; give --url"
        );
        output::say(format_args!("its source is {}", excerpt(&url)));
        self.described.url = Some(url);
        remote.headers.iter().try_for_each(|header| self.read_named(header, "header"))
    }

    /// Reads a variable or a header. `place` is `env` or `header`.
    fn read_named(&mut self, input: &Input, place: &str) -> Result<()> {
        let name = &input.name;
        let start = format!("{name}{}", if place == "env" { '=' } else { ':' });
        let mut position: Position = format!("{place}:{name}").parse()?;
        if self.given.iter().any(|pair| pair.starts_with(&start)) {
            return Ok(());
        }
        if input.holds_a_secret() {
            let is_bare =
                |text: &str| text.starts_with('{') && text.find('}') == Some(text.len() - 1);
            let mut form = input.value.as_deref().filter(|value| !is_bare(value));
            if position == Position::Header("authorization".to_owned())
                && form.is_none_or(|form| form.strip_prefix("Bearer ").is_some_and(is_bare))
            {
                (position, form) = (Position::Bearer, None);
            }
            self.add_secret(name, position, input.is_needed(), form.map(excerpt))?;
        } else if let Some(value) = self.value_of(input, name)? {
            let Described { env, headers, .. } = &mut self.described;
            (if place == "env" { env } else { headers }).push(start + &value);
        }
        Ok(())
    }

    fn read_argument(&mut self, argument: &Input) -> Result<()> {
        let shown = format!("its argument `{}`", excerpt(argument.label()));
        if argument.holds_a_secret() && !argument.is_needed() {
            output::say(format_args!("{shown} takes an optional key, and is left out"));
            return Ok(());
        }
        let option = Some(argument.name.clone()).filter(|_| argument.kind == "named");
        let is_switch = option.is_some() && argument.format == "boolean";
        let mut argument = argument.clone();
        if is_switch && argument.is_required {
            argument.default.get_or_insert("true".to_owned());
        }
        match self.value_of(&argument, &shown)? {
            Some(value) if is_switch => {
                self.described.args.extend(option.filter(|_| value != "false"))
            }
            Some(value) => self.described.args.extend(option.into_iter().chain([value])),
            None => {}
        }
        Ok(())
    }

    fn add_secret(
        &mut self,
        label: &str,
        position: Position,
        is_required: bool,
        form: Option<String>,
    ) -> Result<Name> {
        let Described { name: server, secrets, .. } = &mut self.described;
        let name: Name = format!("{server}-{}", label.to_lowercase().replace('_', "-")).parse()?;
        secrets.retain(|other| other.name != name);
        secrets.push(Secret { name: name.clone(), position, is_required, form });
        Ok(name)
    }

    /// The value that the file fixes, or else the user's, or else the default. `None` if it is
    /// optional and has none.
    fn value_of(&mut self, input: &Input, shown: &str) -> Result<Option<String>> {
        let Some(mut value) = input.value.clone() else {
            return self.ask(input.label(), input, input.is_required, shown);
        };
        for (name, variable) in input.used_variables() {
            let Some(filling) = self.ask(name, variable, input.is_required, shown)? else {
                return Ok(None);
            };
            value = value.replace(&format!("{{{name}}}"), &filling);
            ensure!(value.len() <= input_limits::CONFIG_BYTES, "{} is too long", excerpt(shown));
        }
        Ok(Some(value))
    }

    fn ask(
        &mut self,
        label: &str,
        input: &Input,
        is_required: bool,
        shown: &str,
    ) -> Result<Option<String>> {
        if input.is_secret && input.value.is_none() {
            let name = self.add_secret(label, Position::Inline, true, None)?;
            return Ok(Some(references::to(name)));
        }
        let typed = self.inputs.get_mut(label).map(|(value, is_used)| {
            *is_used = true;
            value.to_string()
        });
        let (label, shown) = (excerpt(label), excerpt(shown));
        ensure!(
            input.choices.is_empty() || typed.as_ref().is_none_or(|it| input.choices.contains(it)),
            "{label} is one of: {}",
            excerpt(&input.choices.join(", "))
        );
        let value = input.value.clone().or(typed).or(input.default.clone());
        if value.is_none() {
            ensure!(!is_required, "{shown} needs a value; give --input {label}=VALUE");
            output::say(format_args!("{shown} is optional; to set it: --input {label}=VALUE"));
        }
        Ok(value)
    }
}

/// The variable that an engine's `-e NAME=VALUE` sets. A bare `-e NAME` adds nothing, since a
/// package lists its variables too.
fn variable_in(option: &Input) -> Option<Input> {
    let pair = option.value.as_deref().filter(|_| ["-e", "--env"].contains(&&*option.name))?;
    let (name, value) = pair.split_once('=')?;
    Some(Input { name: name.to_owned(), value: Some(value.to_owned()), ..option.clone() })
}

/// Go writes an empty list as `null`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
