//! Files inside mounts whose names suggest a secret. None is opened.

use std::collections::{BTreeSet, VecDeque};
use std::fs;

use serde::Serialize;

use crate::enforce::sandbox::view::View;

const MOST_ENTRIES: usize = 100_000;
const MOST_FOUND: usize = 50;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "credentials", "credentials.json", "kubeconfig",
    "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "service-account.json",
];
const ENDINGS: &[&str] = &[".pem", ".key", ".p12", ".pfx", ".jks", ".kdbx", ".tfstate", ".tfvars"];
const SAMPLES: &[&str] = &[".example", ".sample", ".template", ".dist"];
const PASSED_OVER: &[&str] = &[".git", "node_modules", "site-packages"];

#[derive(Serialize)]
pub struct SecretFiles {
    pub paths: BTreeSet<String>,
    /// False if the search stopped at one of its limits.
    pub complete: bool,
}

pub fn find(view: &View, with_code: bool) -> SecretFiles {
    let code = view.code.iter().map(|(source, _)| source).filter(|_| with_code);
    let tops = view.mounts.iter().map(|mount| &mount.source).chain(code);
    let mut folders: VecDeque<_> = tops.map(|source| source.path.clone()).collect();
    let (mut paths, mut seen) = (BTreeSet::new(), 0);
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            if seen > MOST_ENTRIES || paths.len() == MOST_FOUND {
                return SecretFiles { paths, complete: false };
            }
            let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
            if view.is_hidden(&path) {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((!PASSED_OVER.contains(&name.as_str())).then_some(path));
            } else if looks_secret(&name) {
                paths.insert(path.display().to_string());
            }
        }
    }
    SecretFiles { paths, complete: true }
}

fn looks_secret(name: &str) -> bool {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    NAMES.contains(&name) || ends_in(ENDINGS) || (name.starts_with(".env.") && !ends_in(SAMPLES))
}
