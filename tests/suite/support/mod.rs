//! What the tests share: a scratch user, a scripted server and a plain MCP client.

mod client;
pub mod engines;
pub mod machine;
mod mock;
mod processes;
mod run;
mod world;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use client::{Client, is_error, text_of};
pub use mock::{Mock, tool};
pub use processes::{descendants, is_running, mounting, running_since, signal};
pub use run::{Ran, Run};
pub use world::World;

/// How long a test waits for something that should happen. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A config whose confirm program allows every call, and never a host: a real server stays offline.
pub const CONFIRM_CALLS_ONLY: &str = "[mcp]\nconfirm = ['grep', '-q', '^{\"kind\":\"call\"']\n";

/// One of the product's commands. It is found from the test's own path, so that a copy of the
/// build folder works for another user.
pub fn command_path(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.parent().unwrap().with_file_name(name)
}

/// One of the example targets.
pub fn example_path(name: &str) -> PathBuf {
    let path = command_path("examples").join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --examples`", path.display());
    path
}

/// A path inside the folder that `scripts/rig/` fills.
pub fn rig(path: &str) -> PathBuf {
    let root = std::env::var_os("MCP_CONFINE_RIG").unwrap_or("/var/tmp/mcp-confine-rig".into());
    PathBuf::from(root).join(path)
}

/// `if !need(…) { return; }` is a loud skip, and a failure when `MCP_CONFINE_STRICT` is set.
#[must_use]
pub fn need(available: bool, what: &str) -> bool {
    if !available {
        assert!(std::env::var_os("MCP_CONFINE_STRICT").is_none(), "this test needs {what}");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Written past the harness, which would hide it for a test that passes.
        let line = format!("SKIPPED {test}: it needs {what}; scripts/test sets that up\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    available
}

#[must_use]
pub fn need_program(name: &str) -> bool {
    need(which::which(name).is_ok() || rig("bin").join(name).exists(), name)
}

#[must_use]
pub fn need_rig(path: &str) -> bool {
    need(rig(path).exists(), &rig(path).display().to_string())
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
