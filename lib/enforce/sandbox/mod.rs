//! Sandboxes. A `view` of the host becomes a `plan`, from which a `runtime` makes its argv. Inside,
//! `init` waits on the `control` connection for the word to start the server.

mod answers;
mod control;
mod enclosure;
mod images;
pub mod init;
mod inquiry;
mod job;
mod leftovers;
mod limits;
mod network;
mod one_off;
mod owner;
mod plan;
pub mod prove;
mod run_folder;
mod runtime;
mod supervise;
mod view;
mod waiting;
mod watch;

use anyhow::{Context, Result};

use crate::base::files;
use crate::base::places::Places;
use crate::policy::config::Name;
pub use images::{engine_for, has_image, pull_image};
pub use inquiry::{assess, check_mounts, diagnose};
pub use job::{Job, Task};
pub use leftovers::remove_leftovers;
pub use one_off::run_job;
pub use runtime::check_init;
pub use supervise::{Interrupts, Run};

/// Removes what a server has kept in its homes.
pub fn forget_homes(places: &Places, server: &Name) -> Result<()> {
    let homes = plan::homes_of(places, server);
    files::remove_tree(&homes).with_context(|| format!("cannot remove {}", homes.display()))?;
    // This fails if another config has a server of the same name.
    let _ = std::fs::remove_dir(files::folder_of(&homes));
    Ok(())
}
