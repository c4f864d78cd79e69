//! How one tree of packages differs from another.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::base::{layout, text};
use crate::policy::lock::Code;

#[derive(Default, Serialize)]
pub struct Dependencies {
    added: Vec<String>,
    removed: Vec<String>,
    changed: Vec<String>,
    /// Releases whose version is the same and whose files are not.
    republished: Vec<String>,
    /// Packages that ask to run something when they are installed, and did not before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    install_scripts: Vec<String>,
}

impl Dependencies {
    pub fn between(old: &Code, new: &Code) -> Self {
        let (known, mut scripts) = (old.install_scripts(), new.install_scripts());
        scripts.retain(|name| !known.contains(name));
        let install_scripts = scripts.into_iter().map(String::from).collect();
        let (old, new) = (old.releases(), new.releases());
        let versions = |all: &BTreeMap<&str, _>| text::joined(all.keys(), "+");
        let removed = old.keys().filter(|it| !new.contains_key(*it)).map(|it| it.to_string());
        let mut found = Self { install_scripts, removed: removed.collect(), ..Self::default() };
        for (name, now) in &new {
            let Some(before) = old.get(name) else {
                found.added.push(format!("{name}@{}", versions(now)));
                continue;
            };
            if !before.keys().eq(now.keys()) {
                found.changed.push(format!("{name}@{}→{}", versions(before), versions(now)));
            }
            let differs =
                |version: &&&str| before.get(*version).is_some_and(|it| *it != now[*version]);
            found.republished.extend(now.keys().filter(differs).map(|it| format!("{name}@{it}")));
        }
        found
    }

    fn groups(&self) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
        [
            ("with OTHER FILES under the same version", &self.republished),
            ("with a NEW INSTALL SCRIPT", &self.install_scripts),
            ("changed", &self.changed),
            ("added", &self.added),
            ("removed", &self.removed),
        ]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.groups().next().is_none()
    }
}

impl fmt::Display for Dependencies {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (how, names) in self.groups() {
            writeln!(f, "  {} {how}", text::count(names.len(), "package"))?;
            f.write_str(&layout::hanging("      ", &text::one_line(&names.join(", "))))?;
        }
        Ok(())
    }
}
