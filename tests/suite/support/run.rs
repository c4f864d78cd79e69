//! Running a command to its end, and short names for the usual assertions on it.

use std::process::Command;

use assert_cmd::assert::Assert;
use predicates::str::contains;
use serde_json::Value;

use super::PATIENCE;

/// Runs a command through assert_cmd, which kills it if it hangs.
pub trait Run {
    fn run_with(&mut self, stdin: impl Into<Vec<u8>>) -> Ran;

    fn run(&mut self) -> Ran {
        self.run_with("")
    }
}

impl Run for Command {
    fn run_with(&mut self, stdin: impl Into<Vec<u8>>) -> Ran {
        let command = std::mem::replace(self, copy_of(self));
        let assert = assert_cmd::Command::from_std(command)
            .write_stdin(stdin)
            .timeout(PATIENCE * 5)
            .assert();
        let output = assert.get_output();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).into());
        Ran { code: output.status.code(), stdout, stderr, assert }
    }
}

/// assert_cmd consumes a command, so this copy is left in its place for a second run. It has the
/// same arguments, variables and folder, but no `env_clear`, `uid` or `pre_exec`.
fn copy_of(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args()).current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => copy.env(name, value),
            None => copy.env_remove(name),
        };
    }
    copy
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    assert: Assert,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        Self { assert: self.assert.code(code), ..self }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn prints(self, part: &str) -> Self {
        Self { assert: self.assert.stdout(contains(part)), ..self }
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        Self { assert: self.assert.stderr(contains(part)), ..self }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
