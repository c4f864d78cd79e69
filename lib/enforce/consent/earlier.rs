//! Evidence that the first release, which recorded no consent, used a server on this machine.
//!
//! Only files written by that release count. Otherwise merely inspecting a pulled lock would give
//! consent to it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::project::{is_shared, project_of};
use crate::base::files;
use crate::base::input_limits::MIB;
use crate::base::places::{self, Places};
use crate::enforce::log::{CLOSED, LOCK_FORMAT_FIELD, OPEN};
use crate::policy::lock::{Approval, Lock};
use crate::policy::spec::Spec;
use crate::policy::workspaces;

pub fn was_used(spec: &Spec, approval: &Approval) -> Result<bool> {
    if workspaces::has_record_of_format_1(spec) || has_home(spec) {
        return Ok(true);
    }
    if shares_its_name(spec)? {
        return Ok(false);
    }
    let endings = [OPEN, CLOSED].map(|ending| format!("+{}{ending}", spec.name()));
    let is_its = |path: &Path| endings.iter().any(|it| path.to_string_lossy().ends_with(it));
    let mut logs = files::list(&spec.places.data.join("log"))?.into_iter();
    Ok(logs.any(|log| is_its(&log) && shows_use(&log, spec, approval) == Some(true)))
}

/// This release writes a record of consent before it makes a home, so a home without one is older.
fn has_home(spec: &Spec) -> bool {
    let (places, name) = (&spec.places, spec.name());
    let was_removed = places.data.join("reviews").join(format!("{name}+removed")).exists();
    !was_removed && places.homes(name.as_str()).is_dir()
}

/// Whether the user's own config, which is used in every workspace, has another server of this
/// name. A log does not say which of the two it is about.
fn shares_its_name(spec: &Spec) -> Result<bool> {
    let own = Places { config: places::default_config()?, ..spec.places.clone() };
    Ok(own.config_id() != spec.places.config_id()
        && Lock::load(&own.lock())?.names().any(|name| name == spec.name()))
}

/// Whether a log shows an approval of this manifest, or a session that started the server. Reviews
/// and CI checks do not count.
fn shows_use(log: &Path, spec: &Spec, approval: &Approval) -> Option<bool> {
    let lines = BufReader::new(File::open(log).ok()?.take(MIB as u64)).lines();
    let mut events = lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    let start = events.next().filter(|start| start.get(LOCK_FORMAT_FIELD).is_none())?;
    // A log does not name its config, so a project's config is matched by the log's workspace.
    let workspace = Path::new(start["workspace"].as_str()?);
    if is_shared(&spec.places) && !workspace.starts_with(project_of(&spec.places)) {
        return Some(false);
    }
    let approved = format!("approved {}", approval.manifest.hash);
    Some(match start["purpose"].as_str()? {
        "approve" => events.any(|event| event["outcome"] == approved),
        "session" => events.any(|event| event["event"] == "server.start"),
        _ => false,
    })
}
