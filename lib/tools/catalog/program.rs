//! A program of this machine that a server drives, such as a browser.

use std::path::PathBuf;

use serde::Deserialize;

use crate::base::files;
use crate::base::places::{self, from_home};
use crate::enforce::sandbox::view::system;
use crate::policy::config::{Access, Entry, Mount};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// What it is, and how to install it.
    about: String,
    /// The server's option that takes its path.
    option: String,
    /// Where it may be, best first. Of several matches for a `*`, the last is taken.
    paths: Vec<String>,
    /// Arguments by which an entry has chosen another program.
    #[serde(default)]
    unless: Vec<String>,
}

impl Program {
    /// Points the entry at the program, unless it has chosen one. Returns a line that says so.
    /// Without `may_mount`, only a program that every sandbox sees is taken.
    pub fn complete(&self, entry: &mut Entry, may_mount: bool) -> Option<String> {
        if self.unless.iter().chain([&self.option]).any(|word| has_option(&entry.args, word)) {
            return None;
        }
        let Self { about, option, .. } = self;
        let mut found = self.paths.iter().filter_map(|pattern| find(pattern));
        let Some(path) = found.find(|path| may_mount || system::shows(path)) else {
            // The entry then works as soon as the program is installed.
            let usual = self.paths.iter().find(|path| system::shows(path.as_ref()))?;
            entry.args.push(format!("{option}={usual}"));
            return Some(format!("{usual} is missing, and it needs {about}"));
        };
        entry.args.push(format!("{option}={}", path.display()));
        if system::shows(&path) {
            return Some(format!("it drives {}", path.display()));
        }
        let folder = from_home(files::folder_of(&path).to_str()?).ok()?;
        if entry.host_mounts.iter().all(|mount| mount.path != folder) {
            entry.host_mounts.push(Mount { path: folder, access: Access::Read });
        }
        Some(format!("it drives {}, whose folder it may read", path.display()))
    }
}

fn find(pattern: &str) -> Option<PathBuf> {
    let home = glob::Pattern::escape(places::home().ok()?.to_str()?);
    let pattern = pattern.strip_prefix('~').map_or(pattern.to_owned(), |rest| home + rest);
    let found = glob::glob(&pattern).ok()?.flatten().filter(|path| path.is_file()).last()?;
    Some(files::resolved(&found))
}

/// Whether `args` has this option, with any value and in any of its spellings: `--a-b`, `--no-a-b`
/// or `--aB`. Where the value is itself an option, as in `--pass=--flag`, that is what is sought.
pub fn has_option(args: &[String], option: &str) -> bool {
    let bare = |word: &str| word.trim_start_matches("--no-").replace('-', "").to_lowercase();
    let wanted = match option.split_once('=') {
        Some((_, value)) if value.starts_with('-') => value,
        Some((name, _)) => name,
        None => option,
    };
    args.iter().flat_map(|word| word.split('=')).any(|part| bare(part) == bare(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_in_any_spelling() {
        let args = ["--executablePath", "/a", "--chromeArg=--mute", "--headless=false"];
        let has = |option| has_option(&args.map(String::from), option);
        assert!(has("--executable-path") && has("--headless") && has("--chrome-arg=--mute"));
        assert!(!has("--chrome-arg=--no-sandbox") && !has("--output-dir=/a"));
    }
}
