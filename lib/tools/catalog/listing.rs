//! `mcp-trust catalog`: the profiles that match some words.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::profile::{Folders, Key, Profile};
use crate::base::layout;
use crate::policy::config::{Name, Network};

#[derive(Serialize)]
pub struct Listing(Vec<Row>);

#[derive(Serialize)]
struct Row {
    name: &'static str,
    about: &'static str,
    package: String,
    network: Network,
    keys: Vec<KeyRow>,
    settings: &'static BTreeMap<String, String>,
    folders: Option<Folders>,
}

#[derive(Serialize)]
struct KeyRow {
    variable: &'static str,
    credential: Name,
    #[serde(flatten)]
    key: &'static Key,
}

impl Listing {
    /// The profiles that have every word in their name, description, package or hosts.
    pub fn search(profiles: &'static [Profile], words: &[String]) -> Result<Self> {
        let mut rows = profiles.iter().map(Row::of).collect::<Result<Vec<_>>>()?;
        rows.retain(|Row { name, about, package, network, .. }| {
            let text = format!("{name} {about} {package} {network}").to_lowercase();
            words.iter().all(|word| text.contains(&word.to_lowercase()))
        });
        Ok(Self(rows))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Row {
    fn of(profile: &'static Profile) -> Result<Self> {
        let keys = profile.keys.iter().map(|(variable, key)| {
            let credential = Profile::credential_name(&profile.server.name, variable)?;
            Ok(KeyRow { variable, credential, key })
        });
        Ok(Self {
            name: profile.name(),
            about: &profile.about,
            package: profile.package(),
            network: profile.network(&BTreeMap::new()),
            keys: keys.collect::<Result<_>>()?,
            settings: &profile.settings,
            folders: profile.folders,
        })
    }

    fn reaches(&self) -> String {
        let takes_a_url = self.settings.values().any(|example| example.contains("://"));
        match (takes_a_url, self.network.is_none()) {
            (true, true) => "the address that you give".to_owned(),
            (true, false) => format!("{}, and the address that you give", self.network),
            (false, _) => self.network.to_string(),
        }
    }

    fn needs(&self) -> String {
        let keys = self.keys.iter().map(|row| match row.key.optional {
            true => format!("{} (optional)", row.variable),
            false => row.variable.to_owned(),
        });
        let folder = self.folders.map(|_| "a folder".to_owned());
        let all: Vec<_> = keys.chain(self.settings.keys().cloned()).chain(folder).collect();
        if all.is_empty() { "nothing".to_owned() } else { all.join(", ") }
    }
}

impl fmt::Display for Listing {
    /// A few matches are shown in full, and more get a line each.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_IN_FULL: usize = 5;
        if self.0.is_empty() {
            return f.write_str(
                "No profile matches. `mcp-trust add NAME --package …` adds any server.",
            );
        }
        if self.0.len() > MOST_IN_FULL {
            let line = |row: &Row| vec![row.name.to_owned(), row.about.to_owned()];
            writeln!(f, "{}\n", layout::columns("", &self.0.iter().map(line).collect::<Vec<_>>()))?;
            return f.write_str(
                "`mcp-trust catalog NAME` shows more, and `mcp-trust add NAME` adds one.",
            );
        }
        for row in &self.0 {
            writeln!(f, "{}: {}", row.name, row.about)?;
            f.write_str(&layout::hanging("  Source   ", &row.package))?;
            f.write_str(&layout::hanging("  Network  ", &row.reaches()))?;
            writeln!(f, "{}", layout::hanging("  Needs    ", &row.needs()))?;
        }
        f.write_str("`mcp-trust add NAME` adds one.")
    }
}
