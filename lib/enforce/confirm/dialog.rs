//! A confirm as a window on the desktop.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Question;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::os;

/// Each shows its standard input as plain text, so nothing in it is markup, and it is in no argv.
/// With zenity, Enter alone must not allow: the box has to be ticked first.
const DIALOGS: [(&str, &[&str], i32); 2] = [
    (
        "zenity",
        &[
            "--text-info",
            "--title=mcp-confine",
            "--font=monospace",
            "--width=760",
            "--height=480",
            "--auto-scroll",
            "--checkbox=Allow this one call",
            "--ok-label=Allow",
            "--cancel-label=Refuse",
        ],
        0,
    ),
    (
        "xmessage",
        &[
            "-center",
            "-buttons",
            "Refuse:10,Allow this one call:11",
            "-default",
            "Refuse",
            "-file",
            "-",
        ],
        11,
    ),
];

pub fn show_dialog(question: &Question) -> Result<bool> {
    ensure!(
        ["WAYLAND_DISPLAY", "DISPLAY"]
            .iter()
            .any(|name| env::var_os(name).is_some_and(|value| !value.is_empty())),
        "neither DISPLAY nor WAYLAND_DISPLAY is set; have the MCP client pass one on, or run `mcp-confirm` in a terminal"
    );
    let host = HostPrograms::of(&Places::find(None, None)?)?;
    let (program, args, allowed) = DIALOGS
        .iter()
        .find_map(|(name, args, allowed)| Some((host.find(name)?, args, *allowed)))
        .context(
            "a dialog needs zenity or xmessage; install one, or run `mcp-confirm` in a terminal",
        )?;
    let text = os::fd::anonymous_file(format!("{question}\n").as_bytes())?;
    let mut command = Command::new(&program);
    command.env("PATH", env::join_paths(host.path())?);
    let status = command.args(*args).stdin(text).stdout(Stdio::null()).status();
    Ok(status.with_context(|| format!("cannot start {}", program.display()))?.code()
        == Some(allowed))
}
