//! Running the user's npm, uv or interpreter, with progress messages.

use std::fmt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::base::cli::output;
use crate::base::host_programs::HostPrograms;
use crate::base::secrets::hide_shapes;
use crate::base::text;
use crate::enforce::code::{Launch, finder};
use crate::os::process::describe_exit;

/// Runs one program in the entry's sandbox, with no mounts and no credentials. The folder, if
/// there is one, is writable and is where the program starts.
pub type Jobs<'a> = &'a dyn Fn(Launch, Option<&Path>) -> Result<Output>;

const REMIND_EVERY: Duration = Duration::from_secs(10);
/// How many lines are shown from each end of an error. uv starts with the cause, and a build ends
/// with it.
const ERROR_LINES: usize = 15;
/// The first uv with every option that an install uses.
const OLDEST_UV: [u32; 3] = [0, 5, 4];

/// Marks an error as that of a build, or of the lack of one. A change to the entry may mend it.
#[derive(Debug)]
pub struct BuildError(pub String);

impl BuildError {
    pub const NO_WHEEL: &str = "packages are installed from wheels only";

    pub fn no_wheel(name: &str) -> Self {
        Self(format!("{}, and {name} has none", Self::NO_WHEEL))
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Runs `work`, printing `doing` at the start and again at intervals.
pub fn step<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    output::say_routine(format_args!("{doing}…"));
    let (done, waiting) = channel::<()>();
    let started = Instant::now();
    thread::scope(|scope| {
        scope.spawn(move || {
            while waiting.recv_timeout(REMIND_EVERY) == Err(RecvTimeoutError::Timeout) {
                output::say_routine(format_args!(
                    "still {doing} ({} s)",
                    started.elapsed().as_secs()
                ));
            }
        });
        let _done = done;
        work()
    })
}

/// The standard output of a command that must succeed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = std::path::Path::new(command.get_program()).to_owned();
    let ran = command.stdin(Stdio::null()).env("NO_COLOR", "1").output();
    let ran = ran.with_context(|| format!("cannot start {}", program.display()))?;
    succeeded(&program.file_name().unwrap_or_default().to_string_lossy(), &ran)
}

/// Returns the standard output, or an error that ends with the program's own message.
pub fn succeeded(program: &str, ran: &Output) -> Result<String> {
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        let said = hide_shapes(&said);
        let mut lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.len() > 2 * ERROR_LINES {
            lines.splice(ERROR_LINES..lines.len() - ERROR_LINES, ["…"]);
        }
        let quoted = lines.iter().map(|line| format!("\n  | {}", text::clip(line, 500)));
        let tail: String = quoted.collect();
        bail!("{program} {}{tail}", describe_exit(ran.status));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

/// Builds a `uv` command that runs in `/`, where no project's `uv.toml` or `.python-version`
/// applies.
pub fn uv(host: &HostPrograms) -> Result<Command> {
    let mut command = finder::on_host(host, "uv")
        .context("a PyPI package is installed with uv (`pipx install uv`)")?;
    require_uv(host, OLDEST_UV, "a PyPI package")?;
    command.current_dir("/").arg("--no-python-downloads").env("UV_NO_WRAP", "1");
    for name in ["UV_NO_VERIFY_HASHES", "UV_COMPILE_BYTECODE", "UV_WORKING_DIR", "UV_PROJECT"] {
        command.env_remove(name);
    }
    Ok(command)
}

/// Refuses a uv that is too old for `what`. Gives false if its version cannot be read, which a
/// caller may leave to uv's own errors.
pub fn require_uv(host: &HostPrograms, oldest: [u32; 3], what: &str) -> Result<bool> {
    let mut uv = finder::on_host(host, "uv")?;
    let said = run(uv.arg("--version").current_dir("/")).unwrap_or_default();
    let version = said.split_whitespace().nth(1).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let [major, minor, patch] = oldest;
    ensure!(
        numbers.len() < 3 || numbers[..] >= oldest[..],
        "{} is uv {}, and {what} needs uv {major}.{minor}.{patch} or later; update it \
         with `uv self update` or `pipx upgrade uv`",
        uv.get_program().display(),
        text::excerpt(version)
    );
    Ok(numbers.len() >= 3)
}
