//! Confirms in a real terminal, and in a real window.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::confirms::world_with;
use super::refusal;
use crate::support::{Run, World, assert_has, eventually, is_error, need_program};

/// A shell line whose controlling terminal is a new pty.
struct OnTerminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl OnTerminal {
    fn start(world: &World, line: &str) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        // Copies are closed on exec, so other tests' children do not keep the terminal open.
        let (keyboard, slave) =
            (File::from(pty.master.try_clone().unwrap()), pty.slave.try_clone().unwrap());
        drop(pty);
        let mut command: Command = world.program("setsid");
        command.args(["--ctty", "--wait", "sh", "-c", line]);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        let screen = Arc::new(Mutex::new(String::new()));
        let (shown, mut output) = (Arc::clone(&screen), keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                *shown.lock().unwrap() += &String::from_utf8_lossy(&buffer[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, screen }
    }

    /// Gives what was shown up to there, and clears it.
    fn wait_for(&self, text: &str) -> String {
        eventually(text, || self.screen.lock().unwrap().contains(text));
        let mut screen = self.screen.lock().unwrap();
        let end = screen.find(text).unwrap() + text.len();
        screen.drain(..end).collect()
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

impl Drop for OnTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn mcp_confirm_answers_the_calls_of_a_session_in_another_terminal() {
    let (mut world, mock) = world_with("");
    // Longer than a socket's path may be.
    world.run_folder.push("r".repeat(130));
    let mut terminal = OnTerminal::start(&world, "exec mcp-confirm");
    terminal.wait_for("Waiting for calls");
    let mut client = world.session(&["s"]);

    for (keys, is_sent) in [("y\n", true), ("\n", false), ("yikes\n", false)] {
        let id = client.start_call("echo", json!({"to": "ann"}));
        let question = terminal.wait_for("[y/N]");
        assert_has(&question, "| ");
        assert_has(&question, "\"to\": \"ann\"");
        terminal.press(keys);
        assert_eq!(is_error(&client.reply_to(id)["result"]), !is_sent);
    }
    let id = client.start_call("echo", json!({}));
    terminal.wait_for("[y/N]");
    client.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    terminal.wait_for("Withdrawn");
    terminal.press("y\n\x04");
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(refusal(&client.call("echo", json!({}))), "confirm");
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn mcp_call_asks_on_its_own_terminal() {
    let (world, mock) = world_with("");
    for (keys, exit) in [("n\n", 1), ("yes\n", 0)] {
        let mut terminal =
            OnTerminal::start(&world, "echo '{\"a\": 1}' | mcp-call s echo > result");
        assert_has(&terminal.wait_for("[y/N]"), "Tool:        echo (write)");
        terminal.press(keys);
        assert_eq!(terminal.child.wait().unwrap().code(), Some(exit));
    }
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn a_dialog_with_no_desktop_is_a_no_that_says_why() {
    let (world, _mock) = world_with("confirm = [\"mcp-confirm\", \"--dialog\"]");
    let mut call = world.command(&["mcp-call", "s", "echo"]);
    call.env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .run()
        .exits(1)
        .says("neither DISPLAY nor WAYLAND_DISPLAY");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_real_dialog_allows_only_by_its_allow_button() {
    if !["xvfb-run", "xdotool", "xmessage"].into_iter().all(need_program) {
        return;
    }
    let (world, mock) = world_with("confirm = [\"mcp-confirm\", \"--dialog\"]");
    // The buttons are in the lower left corner, Refuse first. A search fails if any window goes
    // while it runs.
    let script = world.write_script(
        world.home.join("click"),
        r#"mkdir -p "$HOME/bin"; ln -sf "$(command -v xmessage)" "$HOME/bin"
        for x in 25 120; do
            PATH="$HOME/bin" "$(command -v mcp-call)" s echo </dev/null >/dev/null &
            for _ in $(seq 100); do
                found=$(xdotool search --sync --onlyvisible --class xmessage getwindowgeometry --shell) && break
            done
            eval "$found"
            xdotool mousemove --sync --window "$WINDOW" "$x" $((HEIGHT - 14)) click 1
            wait $!; echo "exit $?"
        done"#,
    );
    let mut desktop = world.program("xvfb-run");
    // An X server otherwise resets whenever its last client leaves, and drops one that is arriving.
    desktop.args(["-a", "-s", "-noreset -screen 0 1280x1024x24"]);
    desktop.arg(script).env_remove("WAYLAND_DISPLAY").run().ok().prints("exit 1\nexit 0");
    assert_eq!(mock.received("tools/call").len(), 1);
}
