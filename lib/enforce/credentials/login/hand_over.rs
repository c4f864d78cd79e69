//! An access token for a server that receives it only once, at its start. `mcp-bind refresh` renews
//! it.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use secrecy::SecretString;

use super::Account;
use crate::base::places::{self, Places};
use crate::os::process::describe_exit;
use crate::policy::config::Name;
use crate::policy::events::Events;

/// How much of its lifetime such a token should have left.
pub fn hand_over_margin(lifetime: u64) -> u64 {
    lifetime / 2
}

pub fn token_to_hand_over(places: &Places, credential: &Name) -> Result<SecretString> {
    Account::new(places, credential).token(hand_over_margin, |_| refresh(places, credential))
}

/// Runs `mcp-bind refresh`. The new token comes back through the store, never an argument or a
/// pipe.
fn refresh(places: &Places, credential: &Name) -> Result<()> {
    let mut command = Command::new(places::sibling("mcp-bind")?);
    command.args(["refresh", "--workspace", "/", "--", credential.as_str()]);
    command.env("MCP_CONFINE_CONFIG", &places.config).env("MCP_CONFINE_DATA", &places.data);
    // In its own process group it survives a killed session, and still stores the new token.
    command.process_group(0).env_remove(Events::VARIABLE);
    let ended = command.stdin(Stdio::null()).output().context("cannot start mcp-bind")?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    match complaint.trim().strip_prefix("mcp-bind: ") {
        _ if ended.status.success() => Ok(()),
        Some(cause) => bail!("{cause}"),
        None => bail!("`mcp-bind refresh {credential}` {}", describe_exit(ended.status)),
    }
}
