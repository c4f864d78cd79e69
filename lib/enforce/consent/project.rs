//! Which project a config belongs to, if any.

use std::path::PathBuf;

use crate::base::files;
use crate::base::places::{self, Places};

/// The git work tree that holds the config, or else the config's folder.
pub fn project_of(places: &Places) -> PathBuf {
    let folder = files::resolved(places.config_folder());
    folder.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&folder).to_owned()
}

/// Whether the config belongs to a project, so that other people may have written it.
pub fn is_shared(places: &Places) -> bool {
    let project = project_of(places);
    let is_personal = places::home().is_ok_and(|it| places.config.starts_with(it.join(".config")));
    places.is_project
        || !is_personal
            && (project.join(".git").exists()
                || project.starts_with(&places.workspace)
                || places.workspace.starts_with(&project))
}
