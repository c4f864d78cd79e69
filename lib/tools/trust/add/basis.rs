//! What `mcp-trust add` takes from a profile of the catalog. A flag always wins over the profile.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::base::cli::output;
use crate::base::places::Places;
use crate::policy::config::{Entry, Mount};
use crate::tools::catalog::{Folders, Profile};

pub(super) struct Basis {
    pub profile: Profile,
    pub extent: Extent,
    /// Whether it is from a file, which anyone may have written.
    pub is_from_file: bool,
    /// Whether the user asked for the profile, or will see what it proposes.
    pub is_wanted: bool,
}

/// How much of a profile is taken, in rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extent {
    /// Only what grants nothing. `--package` is recognised, but the flags settle the grants.
    Settings,
    /// Also its hosts, and whether a key can have a stand-in.
    Hosts,
    /// Everything, since the user asked for the profile.
    Whole,
}

impl Basis {
    /// Fills in what the entry, as the flags describe it, leaves open.
    pub fn apply(&self, entry: &mut Entry, places: &Places) -> Result<()> {
        let profile = &self.profile;
        if entry.args.is_empty() && entry.command.is_empty() {
            entry.command.clone_from(&profile.server.command);
            entry.args.clone_from(&profile.server.args);
            if profile.folders == Some(Folders::Arguments) {
                let inside = |mount: &Mount| match mount.path.as_str() {
                    "." => "${workspace}".to_owned(),
                    path => format!("${{workspace}}/{path}"),
                };
                entry.args.extend(entry.mounts.iter().map(inside));
                for mount in &entry.host_mounts {
                    entry.args.push(places.configured_path(&mount.path)?.display().to_string());
                }
            }
        }
        if self.extent >= Extent::Hosts && entry.network.is_none() {
            entry.network = profile.network(&entry.env);
            if !entry.network.is_none() {
                output::say(format_args!("its profile proposes the network: {}", entry.network));
            }
        }
        if self.extent == Extent::Whole {
            // A key that has its default is not serialised, so only those that a flag set win.
            let keys = |entry| serde_json::from_value::<Map<_, _>>(serde_json::to_value(entry)?);
            let mut merged = keys(&profile.server)?;
            merged.extend(keys(entry)?);
            *entry = serde_json::from_value(Value::Object(merged))?;
            profile.complete(entry);
        }
        profile.equip(entry, self.is_wanted).iter().for_each(output::say);
        Ok(())
    }
}
