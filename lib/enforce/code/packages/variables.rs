//! The environment variables that a package's README names and its own code mentions.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::install::Install;
use super::{npm, pypi};
use crate::base::files;
use crate::base::input_limits::MIB;
use crate::policy::config::Registry;
use crate::policy::lock::Code;
use crate::policy::spec::Spec;

const MOST_FILES: usize = 500;

/// Lists the variables, as a hint for the user. Files that cannot be read are skipped.
pub fn documented_variables(spec: &Spec, code: &Code) -> Vec<String> {
    let (Some(package), Ok(install)) =
        (code.package(), Install::of(&spec.places, &spec.entry, code))
    else {
        return Vec::new();
    };
    let own_files = match package.registry {
        Registry::Npm => files_under(&install.tree().join(npm::folder_of(&package.name))),
        Registry::Pypi => {
            let recorded = pypi::recorded_files(package, &install.tree()).unwrap_or_default();
            recorded.iter().map(|file| install.tree().join(file)).collect()
        }
    };
    let (mut documented, mut used) = (BTreeSet::new(), BTreeSet::new());
    for file in own_files.iter().filter(|file| file.is_file()).take(MOST_FILES) {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let text = || files::read_text(file, 16 * MIB).ok().flatten().unwrap_or_default();
        if name.starts_with("readme") || name == "metadata" {
            documented.extend(variables_in(&text()));
        } else if [".js", ".mjs", ".cjs", ".py"].iter().any(|ending| name.ends_with(ending)) {
            let text = text();
            let after =
                |start| text.split(start).skip(1).filter_map(|rest| variables_in(rest).next());
            used.extend(["env.", "env[", "environ", "getenv"].into_iter().flat_map(after));
        }
    }
    documented.intersection(&used).cloned().collect()
}

fn variables_in(text: &str) -> impl Iterator<Item = String> {
    let is_variable = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.contains('_')
            && word.len() <= 64
            && !word.contains(|c: char| c.is_ascii_lowercase())
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(is_variable)
        .map(String::from)
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for child in fs::read_dir(folder).into_iter().flatten().flatten() {
            match child.file_type() {
                Ok(kind) if kind.is_file() => found.push(child.path()),
                Ok(kind) if kind.is_dir() && child.file_name() != "node_modules" => {
                    folders.push(child.path());
                }
                _ => {}
            }
        }
    }
    found
}
