//! Reading a credential's value from its source. No error holds any part of a value.

use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::login::{self, Account};
use super::{keychain, program, store};
use crate::cli::output;
use crate::config::{Credential, CredentialSource, Name};
use crate::host_programs::HostPrograms;
use crate::limits::KIB;
use crate::places::Places;
use crate::sys::process::describe_exit;
use crate::{files, text};

pub const VALUE_BYTES: usize = 64 * KIB;

/// The present value. One that is missing or empty is an error that names the credential.
pub fn fetch(places: &Places, credential: &Credential) -> Result<SecretString> {
    read(places, credential).with_context(|| format!("credential `{}`", credential.name))
}

/// Every value that can be had without running a program or asking anyone, with its class.
/// One that is not set is left out. So is one that cannot be read, and the person is told.
pub fn readable_values(places: &Places, credentials: &[Credential]) -> Vec<(Name, SecretString)> {
    let values_of = |credential: &Credential| match &credential.source {
        _ if !credential.command.is_empty() => Vec::new(),
        Some(CredentialSource::Keychain) => Vec::new(),
        Some(CredentialSource::OAuth) => {
            let stored = Account::new(places, &credential.name).stored();
            stored.ok().flatten().map(login::Login::into_secrets).unwrap_or_default()
        }
        // Reading a named pipe would wait for its writer, and use up what it writes.
        Some(CredentialSource::File(path))
            if !places.configured_path(path).is_ok_and(|path| path.is_file()) =>
        {
            Vec::new()
        }
        Some(CredentialSource::Env(_)) => read(places, credential).into_iter().collect(),
        Some(CredentialSource::File(_)) => or_warn(credential, read(places, credential).map(Some)),
        None | Some(CredentialSource::Store) => {
            or_warn(credential, store::read(places, &credential.name))
        }
    };
    let with_class = |credential: &Credential| {
        iter::repeat(credential.class().clone()).zip(values_of(credential))
    };
    credentials.iter().flat_map(with_class).collect()
}

fn or_warn(credential: &Credential, value: Result<Option<SecretString>>) -> Vec<SecretString> {
    let name = &credential.name;
    let warn = |error: &anyhow::Error| {
        output::say(format_args!(
            "`{name}` is NOT searched for in arguments or results: {error:#}"
        ));
    };
    value.inspect_err(warn).into_iter().flatten().collect()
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

/// A value as a file or a pipe holds it: without a byte-order mark or the one final line ending.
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
            let bytes = files::read_bytes(&path, VALUE_BYTES)?
                .with_context(|| format!("{}: no such file", path.display()))?;
            value_from(bytes).with_context(|| path.display().to_string())
        }
        CredentialSource::OAuth => login::token_to_hand_over(places, name),
    }
}

fn run(places: &Places, program: &str, arguments: &[String]) -> Result<SecretString> {
    let mut command = HostPrograms::configured_command(places, program)?;
    // Not the workspace, whose files a server or a cloned repository may have written.
    command.args(arguments).current_dir(places.config_folder());
    let outcome = program::run(&mut command, b"")?;
    if !outcome.status.success() {
        bail!("{}; run it yourself to see why", describe_exit(outcome.status));
    }
    value_from(outcome.output)
}
