//! `mcp-trust outdated`: which packages have a newer release. None is installed or started.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::base::cli::{Exit, Progress};
use crate::base::{layout, text};
use crate::enforce::code::{self, Cutoff};
use crate::policy::config::{Name, Package, Source};
use crate::policy::spec::Spec;

#[derive(Serialize)]
#[serde(transparent)]
pub struct Versions(pub Vec<Row>);

#[derive(Serialize)]
pub struct Row {
    pub name: Name,
    pub state: State,
    source: String,
    /// The version that `update` would take, if it is newer than the entry's.
    pub newer: Option<String>,
    /// A still newer version, which `min_release_age` holds back.
    held_back: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Current,
    Outdated,
    /// It is no package, so no registry knows its versions.
    NotChecked,
    CouldNotTell,
}

impl Versions {
    pub fn of(specs: &[Spec]) -> Self {
        let row = |(index, spec): (usize, &Spec)| {
            let _progress = Progress::of(index, specs.len(), spec.name().as_str());
            Row::of(spec)
        };
        Self(specs.iter().enumerate().map(row).collect())
    }

    /// A definite "outdated" wins over "could not tell", as in the gate.
    pub fn exit(&self) -> Exit {
        let has = |state| self.0.iter().any(|row| row.state == state);
        match has(State::Outdated) {
            false if has(State::CouldNotTell) => Exit::CouldNotTell,
            is_outdated => Exit::yes_if(!is_outdated),
        }
    }
}

impl Row {
    fn of(spec: &Spec) -> Self {
        let (name, source) = (spec.name().clone(), spec.entry.source());
        let (newer, held_back, reason) = Default::default();
        let state = State::NotChecked;
        let mut row = Self { name, state, source: source.to_string(), newer, held_back, reason };
        match source {
            Source::Package(package) => {
                if let Err(error) = row.ask_registry(spec, package) {
                    (row.state, row.reason) = (State::CouldNotTell, Some(format!("{error:#}")));
                }
            }
            Source::Image(_) => {
                let fix =
                    format!("`mcp-trust update {} TAG` compares it with one", spec.in_a_command());
                row.reason = Some(format!("an image's entry keeps no tag; {fix}"));
            }
            _ => {}
        }
        row
    }

    fn ask_registry(&mut self, spec: &Spec, package: &Package) -> Result<()> {
        let newer_than = |version: &str, cutoff| {
            let found = code::newest_package(spec, package, cutoff)?.version;
            anyhow::Ok((order(&found) > order(version)).then_some(found))
        };
        self.newer = newer_than(&package.version, None)?;
        if self.newer.is_some()
            && let Some(cutoff) = Cutoff::in_force(&spec.places)?
        {
            let old_enough = newer_than(&package.version, Some(&cutoff))?;
            self.held_back = self.newer.take().filter(|it| Some(it) != old_enough.as_ref());
            self.reason = self.held_back.as_ref().map(|_| cutoff.rule.clone());
            self.newer = old_enough;
        }
        self.state = if self.newer.is_some() { State::Outdated } else { State::Current };
        Ok(())
    }
}

/// Sorts npm's and PyPI's versions: by epoch and release numbers, then a pre-release before its
/// release before a post-release. A registry's `latest` can be older than an entry's version.
fn order(version: &str) -> impl Ord + use<> {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect()
    };
    let version = version.split('+').next().unwrap_or_default().trim_start_matches('v');
    let (epoch, version) = version.split_once('!').unwrap_or(("0", version));
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    let (mut release, suffix) = (numbers(&version[..end]), &version[end..]);
    while release.pop_if(|last| *last == 0).is_some() {}
    let word: String = suffix.chars().take_while(|c| !c.is_ascii_digit()).collect();
    let stage = match word.as_str() {
        "dev" => 0,
        "" => 2,
        "post" => 3,
        _ => 1,
    };
    (numbers(epoch), release, stage, word, numbers(suffix))
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cells = |Row { name, state, source, newer, held_back, .. }: &Row| {
            let [newer, held_back] = [newer, held_back].map(|it| it.as_deref().unwrap_or("-"));
            let (state, source) = (state.to_string(), text::clip(source, 64));
            [name.as_str(), &state, newer, held_back, &source].map(String::from)
        };
        let heading = ["NAME", "STATE", "NEWER", "HELD BACK", "SOURCE"];
        writeln!(f, "{}", layout::table("", heading, self.0.iter().map(cells)))?;
        for Row { name, reason, .. } in &self.0 {
            if let Some(reason) = reason {
                f.write_str(&layout::hanging(&format!("{name}: "), &text::one_line(reason)))?;
            }
        }
        if self.exit() == Exit::No {
            writeln!(f, "`mcp-trust update --all` reviews the newer versions in turn.")?;
        }
        Ok(())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn versions_sort_as_their_registries_sort_them() {
        for rising in [
            "0.9.0 0.10.0-alpha.9 0.10.0-beta.2 0.10.0-beta.10 0.10.0 0.10.1 2025.1.2",
            "1.0.dev3 1.0a2 1.0b1 1.0rc1 1.0 1.0.post1 1.0.post10 1.0.1 2026.8 1!0.1",
        ] {
            assert!(rising.split(' ').map(order).is_sorted_by(|a, b| a < b), "{rising}");
        }
        assert!(order("1.0") == order("1.0.0+local"));
    }
}
