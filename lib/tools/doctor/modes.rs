//! Files that other users could change or read.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::unistd::{Group, User};

use crate::base::text;
use crate::policy::config::CredentialSource;
use crate::policy::spec::Catalog;

pub struct TooOpen {
    pub detail: String,
    pub fix: String,
}

#[derive(Clone, Copy)]
enum Others {
    MayRead,
    MayNotRead,
}

pub fn too_open(catalog: &Catalog) -> Vec<TooOpen> {
    let places = &catalog.places;
    let policy = [places.config_folder().to_owned(), places.config.clone(), places.lock()];
    let stored = fs::read_dir(places.secrets()).into_iter().flatten().flatten();
    let key_files = catalog.config.credentials.iter().filter_map(|it| match &it.source {
        Some(CredentialSource::File(path)) => places.configured_path(path).ok(),
        _ => None,
    });
    let folders = [places.data.clone(), places.secrets()];
    let private = folders.into_iter().chain(stored.map(|it| it.path())).chain(key_files);
    let policy = policy.into_iter().filter_map(|path| check(path, Others::MayRead));
    policy.chain(private.filter_map(|path| check(path, Others::MayNotRead))).collect()
}

fn check(path: PathBuf, others: Others) -> Option<TooOpen> {
    let status = fs::metadata(&path).ok()?;
    let strangers = if has_owners_own_group(&status) { 0o007 } else { 0o077 };
    let (bits, verb, change) = match others {
        Others::MayRead => (0o022, "change", "go-w"),
        Others::MayNotRead => (0o077, "reach", "go-rwx"),
    };
    let shown = path.display().to_string();
    (status.mode() & bits & strangers != 0).then(|| TooOpen {
        detail: format!("other users can {verb} {shown}"),
        fix: text::shell_line(["chmod", change, &shown]),
    })
}

/// Whether a file's group is its owner's private group. Many systems make such files group-writable
/// by default.
fn has_owners_own_group(status: &Metadata) -> bool {
    let group = Group::from_gid(status.gid().into()).ok().flatten();
    let user = User::from_uid(status.uid().into()).ok().flatten();
    group.zip(user).is_some_and(|(group, user)| group.name == user.name && group.mem.is_empty())
}
