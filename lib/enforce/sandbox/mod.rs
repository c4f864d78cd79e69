//! Sandboxes. A `view` of the host becomes a `plan`, from which a `runtime` makes its argv. Inside,
//! `init` waits on the `control` connection for the word to start the server.

mod control;
pub mod init;
mod instance;
pub mod job;
mod network;
pub mod one_off;
pub mod owner;
mod plan;
pub mod resources;
pub mod run_folder;
pub mod runtime;
pub mod supervise;
pub mod view;
pub mod waiting;
mod watch;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::places::Places;
use crate::base::{digest, files};
use crate::policy::config::Name;

/// Moves a server's homes to where no server gets them, and gives that place for deletion.
pub fn discard_homes(places: &Places, server: &Name) -> Result<Option<PathBuf>> {
    let homes = places.homes(server.as_str());
    let failure = || format!("cannot remove {}", homes.display());
    if !homes.try_exists().with_context(failure)? {
        return Ok(None);
    }
    let name = format!("{server}-{}", digest::random_hex::<8>()?);
    let aside = files::private_folder(places.discarded())?.join(name);
    fs::rename(&homes, &aside).with_context(failure)?;
    // This fails if another config has a server of the same name.
    let _ = fs::remove_dir(files::folder_of(&homes));
    Ok(Some(aside))
}
