//! Reading a credential's value from its source. No error holds any part of a value.

use std::env;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::login::{self, Account, Login};
use super::program::VALUE_BYTES;
use super::{keychain, program, store};
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::{files, text};
use crate::os::process::describe_exit;
use crate::policy::config::{Credential, CredentialSource, Name};

/// Reads a credential's current value. A missing or empty one is an error that names the
/// credential.
pub fn fetch(places: &Places, credential: &Credential) -> Result<SecretString> {
    read(places, credential).with_context(|| format!("credential `{}`", credential.name))
}

/// A credential's secrets, if they can be read without running a program or prompting. The list is
/// empty if it is not set. If it is set but unreadable, the error is meant for the user.
pub fn readable_values(places: &Places, credential: &Credential) -> Result<Vec<SecretString>> {
    let name = &credential.name;
    let values = || match credential.source.as_ref().unwrap_or(&CredentialSource::Store) {
        _ if !credential.command.is_empty() => Ok(Vec::new()),
        CredentialSource::Store => store::read(places, name).map(Vec::from_iter),
        CredentialSource::OAuth => {
            Ok(Account::new(places, name).stored()?.map(Login::into_secrets).unwrap_or_default())
        }
        CredentialSource::Env(variable) if env::var_os(variable).is_some_and(|v| !v.is_empty()) => {
            Ok(vec![read(places, credential)?])
        }
        CredentialSource::File(path) if may_hold_a_value(&places.configured_path(path)?) => {
            Ok(vec![read(places, credential)?])
        }
        _ => Ok(Vec::new()),
    };
    values().with_context(|| format!("`{name}` is NOT searched for in arguments or results"))
}

fn may_hold_a_value(path: &Path) -> bool {
    match path.metadata() {
        // Reading a named pipe would wait for its writer, and use up what it writes.
        Ok(status) => status.is_file() && status.len() > 0,
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// Deletes what is kept for a credential, and tells whether there was anything.
pub fn delete_value(
    places: &Places,
    name: &Name,
    source: Option<&CredentialSource>,
) -> Result<bool> {
    let in_keychain =
        source == Some(&CredentialSource::Keychain) && keychain::remove(places, name)?;
    let had_login = Account::new(places, name).forget()?.is_some();
    Ok(in_keychain | had_login | store::remove(places, name)?)
}

/// Takes a value from a hidden prompt, or from standard input if that is no terminal, and puts it
/// where the credential's source will find it.
pub fn ask_and_save(places: &Places, credential: &Credential) -> Result<()> {
    let name = &credential.name;
    match &credential.source {
        _ if !credential.command.is_empty() => {
            bail!("`{name}` comes from its `command`; remove that key to store a value instead")
        }
        None | Some(CredentialSource::Store) => store::write(places, name, &ask(name)?),
        Some(CredentialSource::Keychain) => keychain::write(places, name, &ask(name)?),
        Some(CredentialSource::OAuth) => bail!("`{name}` is set by `mcp-bind login`"),
        Some(source) => {
            bail!("`{name}` comes from {source}; write source = \"store\" to store a value instead")
        }
    }
}

fn ask(name: &Name) -> Result<SecretString> {
    let typed = || rpassword::prompt_password(format!("Value of {name} (not shown): "));
    let bytes = match io::stdin().is_terminal() {
        true => typed().map(|value| value.trim().into()).context("cannot read the terminal"),
        false => files::read_limited(io::stdin().lock(), VALUE_BYTES).context("standard input"),
    };
    bytes.and_then(value_from).with_context(|| format!("`{name}` is left as it was"))
}

/// Decodes a value from a file or pipe, dropping a byte-order mark and one final line ending.
fn value_from(bytes: Vec<u8>) -> Result<SecretString> {
    let text = SecretString::from(files::decode(bytes)?);
    let text = text.expose_secret();
    let value = text.strip_suffix('\n').unwrap_or(text);
    let value = value.strip_suffix('\r').unwrap_or(value);
    ensure!(!value.trim().is_empty(), "the value is empty");
    ensure!(!value.contains('\0'), "the value holds a NUL character");
    Ok(value.into())
}

fn read(places: &Places, credential: &Credential) -> Result<SecretString> {
    let name = &credential.name;
    if let [program, arguments @ ..] = &credential.command[..] {
        return run(places, program, arguments)
            .with_context(|| format!("`{}`", text::shell_line(&credential.command)));
    }
    let unset = |place| format!("{place} has no value for it; `mcp-bind set {name}` stores one");
    match credential.source.as_ref().unwrap_or(&CredentialSource::Store) {
        CredentialSource::Store => store::read(places, name)?.with_context(|| unset("the store")),
        CredentialSource::Keychain => {
            value_from(keychain::read(places, name)?.with_context(|| unset("the keychain"))?)
        }
        CredentialSource::Env(variable) => {
            let value = env::var_os(variable).with_context(|| format!("{variable} is not set"))?;
            value_from(value.into_vec()).with_context(|| format!("in {variable}"))
        }
        CredentialSource::File(path) => {
            let path = places.configured_path(path)?;
            let bytes = files::read_file_or_pipe(&path, VALUE_BYTES)?;
            value_from(bytes).with_context(|| path.display().to_string())
        }
        CredentialSource::OAuth => login::token_to_hand_over(places, name),
    }
}

fn run(places: &Places, program: &str, arguments: &[String]) -> Result<SecretString> {
    let mut command = HostPrograms::configured_command(places, program)?;
    // Do not run it in the workspace, whose files a server or a cloned repository may have written.
    command.args(arguments).current_dir(places.config_folder());
    let outcome = program::run(&mut command, b"")?;
    if !outcome.status.success() {
        bail!("{}; run it yourself to see why", describe_exit(outcome.status));
    }
    value_from(outcome.output)
}
