//! A confirm as a window on the desktop.

use std::env;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use super::answer::{Answer, Prompt};
use super::question::Question;
use crate::base::host_programs::HostPrograms;
use crate::base::places::{self, Places};
use crate::os;

/// These, and `osascript` on macOS, show their standard input as plain text. So nothing in it is
/// markup, a script or part of an argv.
const PROGRAMS: [&str; 2] = ["zenity", "xmessage"];
const ALWAYS: &str = "Always allow";

fn arguments(program: &str, Prompt { label, offers_always }: &Prompt) -> Vec<String> {
    let (fixed, buttons) = match program {
        "osascript" => {
            let words = ["-l", "JavaScript", "-e", include_str!("dialog.js"), "Refuse", label];
            return words
                .into_iter()
                .chain(offers_always.then_some(ALWAYS))
                .map(Into::into)
                .collect();
        }
        // Enter alone must not allow, so the box has to be ticked first.
        "zenity" => (
            "--text-info --title=mcp-confine --font=monospace --width=760 --height=480 \
             --auto-scroll --ok-label=Allow --cancel-label=Refuse",
            [
                Some(format!("--checkbox={label}")),
                offers_always.then(|| format!("--extra-button={ALWAYS}")),
            ],
        ),
        _ => {
            let always = if *offers_always { format!(",{ALWAYS}:12") } else { String::new() };
            (
                "-center -default Refuse -file - -buttons",
                [Some(format!("Refuse:10,{label}:11{always}")), None],
            )
        }
    };
    fixed.split(' ').map(str::to_owned).chain(buttons.into_iter().flatten()).collect()
}

fn answer_of(program: &str, Output { status, stdout, .. }: &Output) -> Answer {
    match (program, status.code()) {
        ("zenity", Some(0)) | ("xmessage", Some(11)) => Answer::Yes,
        ("zenity", Some(1)) if stdout.trim_ascii_end() == ALWAYS.as_bytes() => Answer::Always,
        ("xmessage", Some(12)) => Answer::Always,
        ("osascript", Some(0)) if stdout == b"yes\n" => Answer::Yes,
        ("osascript", Some(0)) if stdout == b"always\n" => Answer::Always,
        _ => Answer::No,
    }
}

pub fn show_dialog(question: &Question) -> Result<Answer> {
    ensure!(
        os::IS_MACOS || places::has_display(),
        "neither DISPLAY nor WAYLAND_DISPLAY is set; have the MCP client pass one on, or run `mcp-confirm` in a terminal"
    );
    let host = HostPrograms::of(&Places::find(None, None)?)?;
    let found = match os::IS_MACOS {
        true => Some(("osascript", "/usr/bin/osascript".into())),
        false => PROGRAMS.into_iter().find_map(|name| Some((name, host.find(name)?))),
    };
    let (name, program) = found.context(
        "a dialog needs zenity or xmessage; install one, or run `mcp-confirm` in a terminal",
    )?;
    let text = os::fd::anonymous_file(format!("{question}\n").as_bytes())?;
    let mut command = Command::new(&program);
    command.env("PATH", env::join_paths(host.path())?);
    command.args(arguments(name, &question.prompt())).stdin(text).stderr(Stdio::inherit());
    let ran = command.output().with_context(|| format!("cannot start {}", program.display()))?;
    Ok(answer_of(name, &ran))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_pressed_button_of_the_macos_dialog_allows() {
        let answer = |code: i32, stdout: &str| {
            let status = ExitStatusExt::from_raw(code << 8);
            answer_of("osascript", &Output { status, stdout: stdout.into(), stderr: Vec::new() })
        };
        assert!(matches!(answer(0, "yes\n"), Answer::Yes));
        assert!(matches!(answer(0, "always\n"), Answer::Always));
        for (code, stdout) in [(0, "no\n"), (0, ""), (0, "no\nyes\n"), (1, "yes\n")] {
            assert!(matches!(answer(code, stdout), Answer::No), "{code} {stdout:?}");
        }
    }
}
