//! The desktop's keychain (the Secret Service), through libsecret's `secret-tool`. On macOS it is
//! the login keychain.

use anyhow::{Result, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};

use super::macos_keychain::LOGIN;
use super::program;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::os::IS_MACOS;
use crate::policy::config::Name;

/// The longest value. `secret-tool` truncates anything longer, with only a warning.
const VALUE_BYTES: usize = 8191;

pub fn read(places: &Places, name: &Name) -> Result<Option<Vec<u8>>> {
    if IS_MACOS {
        return LOGIN.read(name);
    }
    secret_tool(places, &["lookup"], name, b"")
}

pub fn write(places: &Places, name: &Name, value: &SecretString) -> Result<()> {
    let value = value.expose_secret().as_bytes();
    if IS_MACOS {
        return LOGIN.write(name, value);
    }
    if value.len() > VALUE_BYTES {
        bail!("the keychain takes at most {VALUE_BYTES} bytes; use the private store");
    }
    secret_tool(places, &["store", &format!("--label=mcp-confine: {name}")], name, value)?
        .map(drop)
        .ok_or_else(|| unavailable("it did not take the value"))
}

/// Deletes a value, and returns whether there was one.
pub fn remove(places: &Places, name: &Name) -> Result<bool> {
    if IS_MACOS {
        return LOGIN.remove(name);
    }
    Ok(secret_tool(places, &["clear"], name, b"")?.is_some())
}

/// Runs `secret-tool` and returns its output. `None` means "no such item", which it reports by
/// failing silently.
fn secret_tool(
    places: &Places,
    action: &[&str],
    name: &Name,
    input: &[u8],
) -> Result<Option<Vec<u8>>> {
    let mut command = HostPrograms::configured_command(places, "secret-tool")
        .map_err(|_| unavailable("secret-tool (package libsecret-tools) is not installed"))?;
    command.args(action).args(["service", "mcp-confine", "credential", name.as_str()]);
    let outcome = program::run(&mut command, input)
        .map_err(|error| unavailable(&format!("secret-tool {error:#}")))?;
    match outcome.status.success() {
        true => Ok(Some(outcome.output)),
        false if outcome.complaint.is_empty() => Ok(None),
        false => Err(unavailable(&excerpt(&outcome.complaint))),
    }
}

fn unavailable(cause: &str) -> anyhow::Error {
    anyhow!(
        "the keychain is not available: {cause}; the other sources are \"store\", \"env:VAR\", \
         \"file:PATH\" and `command`"
    )
}
