//! What import remembers in the data folder: which server an entry became, and each backup.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::file::{LOGIN_KEYS, Listed, launch_of};
use crate::base::places::Places;
use crate::base::{digest, files};
use crate::enforce::code::records::{load_or_refuse, save};
use crate::policy::config::{Config, Name};

/// Which server of the config each entry became. An entry is known by its name and what it starts,
/// so the same one in two clients shares a server, and one that was edited does not.
pub struct Origins {
    file: PathBuf,
    servers: Vec<(String, Name)>,
}

impl Origins {
    pub fn load(places: &Places) -> Result<Self> {
        let file = places.data.join("import").join(format!("{}.json", places.config_id()));
        let fix = "remove it, and name servers that were imported before with `--as`";
        Ok(Self { servers: load_or_refuse(&file, fix)?, file })
    }

    pub fn server_of(&self, listed: &Listed, config: &Config) -> Option<Name> {
        let wanted = fingerprint(listed);
        let (_, name) = self.servers.iter().find(|(known, _)| *known == wanted)?;
        config.server(name.as_str()).is_ok().then(|| name.clone())
    }

    /// Records which server an entry became. With `is_new`, older records of that server name no
    /// longer apply.
    pub fn note(&mut self, listed: &Listed, server: &Name, is_new: bool) -> Result<()> {
        let entry = fingerprint(listed);
        self.servers.retain(|(known, name)| *known != entry && !(is_new && name == server));
        self.servers.push((entry, server.clone()));
        save(&self.file, &self.servers)
    }
}

fn fingerprint(listed: &Listed) -> String {
    let mut launch = launch_of(&listed.value);
    // Clients differ in whether they write these.
    launch.retain(|(key, value)| key != "type" && !["{}", "[]"].contains(&&*value.to_string()));
    // These do not change what is started.
    launch.retain(|(key, _)| !LOGIN_KEYS.contains(&key.as_str()));
    let project = listed.project.as_deref().map(Path::to_string_lossy);
    digest::sha256(serde_json::json!([listed.name(), project, launch]).to_string())
}

/// One rewrite of a client's file.
#[derive(Serialize, Deserialize)]
pub struct Rewrite {
    /// A copy of the file from just before. It may hold keys, so it is not kept beside the file.
    pub backup: PathBuf,
    /// The hash of the file just after.
    pub written: String,
    pub entries: Vec<Vec<String>>,
}

/// The rewrites of one file, oldest first.
pub struct History {
    file: PathBuf,
    folder: PathBuf,
    pub rewrites: Vec<Rewrite>,
}

impl History {
    const FILE: &str = "history.json";
    /// A link to the folder of the client's file, by which a sweep finds drafts there.
    pub const PLACE: &str = "place";

    pub fn load(places: &Places, file: &Path) -> Result<Self> {
        let id = digest::file_name_for(files::resolved(file).as_os_str().as_encoded_bytes());
        let folder = places.data.join("import").join(id);
        let fix = "restore the client's file from a backup beside it, and remove it";
        let rewrites = load_or_refuse(&folder.join(Self::FILE), fix)?;
        Ok(Self { rewrites, folder, file: files::resolved(file) })
    }

    /// Records a rewrite and saves a backup, whose path it returns. Call it before the file is
    /// written.
    pub fn add(
        &mut self,
        old: &[u8],
        written: String,
        entries: Vec<Vec<String>>,
    ) -> Result<PathBuf> {
        let name = format!("{}.backup", digest::file_name_for(old));
        let backup = files::private_folder(&self.folder)?.join(name);
        files::replace(&backup, old, 0o600)?;
        let place = self.folder.join(Self::PLACE);
        if !place.is_symlink() {
            std::os::unix::fs::symlink(files::folder_of(&self.file), &place)
                .with_context(|| format!("cannot write {}", place.display()))?;
        }
        self.rewrites.push(Rewrite { backup: backup.clone(), written, entries });
        save(&self.folder.join(Self::FILE), &self.rewrites).map(|()| backup)
    }

    pub fn forget(self, keeps_backups: bool) -> Result<()> {
        match keeps_backups {
            true => fs::remove_file(self.folder.join(Self::FILE)),
            false => fs::remove_dir_all(&self.folder),
        }
        .with_context(|| format!("cannot clear {}", self.folder.display()))
    }
}
