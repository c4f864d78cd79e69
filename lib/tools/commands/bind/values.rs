//! `mcp-bind set` and `remove`.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use crate::base::cli::{Exit, Refusal, output};
use crate::base::secrets::shapes;
use crate::enforce::credentials;
use crate::policy::config::{self, Config, Credential, CredentialSource, Name};
use crate::policy::flags::PlaceArgs;

#[derive(Args, Debug)]
pub struct SetArgs {
    /// The credential; it is added to the config if it is not there
    name: String,

    /// Keep a new credential in the desktop's keychain, not in the private store
    #[arg(long)]
    keychain: bool,

    /// The class that bindings know a new credential by [default: its name]
    #[arg(long)]
    class: Option<Name>,

    /// Caught here so that the usage error does not repeat a key.
    #[arg(hide = true)]
    value: Vec<String>,
}

#[derive(Args, Debug)]
pub struct RemoveArgs {
    /// The credential
    name: Name,
}

pub fn set(places: &PlaceArgs, args: &SetArgs) -> Result<Exit> {
    ensure!(
        args.value.is_empty() && !args.name.contains('=') && shapes::find(&args.name).is_empty(),
        "a value is never an argument, which other processes and your shell's history can read; \
         run `mcp-bind set NAME` and type it, or pipe it in"
    );
    let places = places.find()?;
    let wanted = Credential {
        name: args.name.parse()?,
        class: args.class.clone(),
        source: Some(match args.keychain {
            true => CredentialSource::Keychain,
            false => CredentialSource::Store,
        }),
        command: Vec::new(),
    };
    let name = &wanted.name;
    let config = Config::load(&places.config)?;
    let is_namesake = |known: &&Credential| known.name.as_str().eq_ignore_ascii_case(name.as_str());
    let declared = config.credentials.iter().find(is_namesake);
    if let Some(declared) = declared {
        ensure!(declared.name == *name, "the config spells it `{}`", declared.name);
        let differs = (args.keychain && declared.source != wanted.source)
            || args.class.as_ref().is_some_and(|class| class != declared.class());
        ensure!(
            !differs,
            "`{name}` has another source or class in {}; change it there",
            places.config.display()
        );
    }

    let credential = declared.unwrap_or(&wanted);
    credentials::ask_and_save(&places, credential)?;
    places.mark_changed()?;
    if declared.is_none() {
        config::edit(&places.config, |document| credentials::declare(document, credential))?;
    }
    output::tell(format_args!("Stored `{name}`."));
    let class = credential.class();
    if !config.bindings.iter().any(|binding| binding.class == *class) {
        let class = places.in_a_command(class);
        output::tell(format!("It can go nowhere until `mcp-bind grant {class} HOST` binds it."));
    }
    Ok(Exit::Yes)
}

pub fn remove(places: &PlaceArgs, RemoveArgs { name }: &RemoveArgs) -> Result<Exit> {
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    let declared = config.credentials.iter().find(|credential| credential.name == *name);
    let source = declared.and_then(|credential| credential.source.as_ref());
    let had_value = credentials::delete_value(&places, name, source)
        .with_context(|| format!("credential `{name}`"))?;
    places.mark_changed()?;

    let users = super::list::users_of(&config, name).join(", ");
    match declared {
        None if !had_value => {
            bail!(Refusal(format!("no credential is named `{name}`; `mcp-bind list` shows them")))
        }
        Some(_) if !users.is_empty() && !had_value => {
            bail!(Refusal(format!("`{name}` has no stored value, and is still used by {users}")))
        }
        Some(_) if !users.is_empty() => output::tell(format_args!(
            "Removed the value of `{name}`. It stays in the config, since it is used by {users}."
        )),
        _ => {
            if let Some(class) = declared.map(Credential::class) {
                let is_last = config.credentials.iter().filter(|c| c.class() == class).count() == 1;
                config::edit(&places.config, |document| {
                    if is_last {
                        credentials::revoke(document, class, None, &[])?;
                    }
                    credentials::forget(document, name)
                })?;
            }
            output::tell(format_args!("Removed `{name}`."));
        }
    }
    Ok(Exit::Yes)
}
