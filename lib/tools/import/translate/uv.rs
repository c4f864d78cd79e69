//! The options of `uvx`, `uv run` and `pipx run` that say how a package is installed.

use anyhow::Result;

use super::words::Words;
use super::{Draft, Scope};
use crate::base::text::excerpt;
use crate::policy::config::check_python;
use crate::tools::import::foreign::Variables;
use crate::tools::trust::set::read_requirements;

#[derive(Debug, Default, PartialEq)]
pub struct UvOptions {
    pub with: Vec<String>,
    pub constraints: Vec<String>,
    pub env_files: Vec<String>,
    with_files: Vec<String>,
    constraint_files: Vec<String>,
    python: Option<String>,
}

impl UvOptions {
    /// Takes one option with its value, and returns false if it is not known.
    pub fn take(&mut self, option: &str, words: &mut Words) -> Result<bool> {
        match option {
            "-q" | "--quiet" | "--isolated" | "--refresh" | "--no-cache" | "-n" | "--offline"
            | "--native-tls" | "--system-certs" | "--no-progress" | "--no-project" | "-U"
            | "--upgrade" | "--reinstall" => {}
            "--refresh-package" | "--link-mode" => drop(words.value_of(option)?),
            "-p" | "--python" => self.python = Some(words.value_of(option)?),
            "-w" | "--with" => self.with.extend(split_list(&words.value_of(option)?)),
            "--env-file" => self.env_files.push(words.value_of(option)?),
            "--with-requirements" => self.with_files.push(words.value_of(option)?),
            "-c" | "--constraint" | "--constraints" => {
                self.constraint_files.push(words.value_of(option)?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Writes the options into the entry, with those that `env` gives uv.
    pub fn fill(mut self, draft: &mut Draft, env: &mut Variables, scope: &Scope) -> Result<()> {
        let listed = env.remove("UV_CONSTRAINT").unwrap_or_default();
        self.constraint_files.extend(listed.split_whitespace().map(String::from));
        for (files, list) in
            [(&self.with_files, &mut self.with), (&self.constraint_files, &mut self.constraints)]
        {
            for file in files {
                list.extend(read_requirements(&scope.path(file, &mut draft.notes)?)?);
            }
        }
        (draft.entry.with, draft.entry.constraints) = (self.with, self.constraints);
        if let Some(request) = self.python.or(env.remove("UV_PYTHON")) {
            // As in `python3.12`, `cpython@3.12` or `/usr/bin/python3.12`.
            let name = request.rsplit('/').next().unwrap_or_default();
            let version = name.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '@');
            match check_python(version) {
                Ok(()) => draft.entry.python = Some(version.to_owned()),
                Err(_) => draft.notes.push(format!(
                    "the Python `{}` names no version, so one that the package accepts is used",
                    excerpt(&request)
                )),
            }
        }
        Ok(())
    }
}

/// Splits `a,b[x,y]>=1,<2` at the commas between requirements.
fn split_list(list: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for part in list.split(',').map(str::trim) {
        match found.last_mut() {
            Some(last)
                if part.starts_with(['<', '>', '=', '!', '~'])
                    || last.contains('[') && !last.contains(']') =>
            {
                *last += &format!(",{part}");
            }
            _ => found.push(part.to_owned()),
        }
    }
    found
}
