//! `mcp.lock`: the code, grants and manifest that were approved for each server.

mod code;
mod grants;
mod narrowing;
mod settings;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use code::{Code, NpmPackage, Parts, PypiOptions, PypiPackage};
pub use grants::Grants;

use crate::base::json::{self, Json, Object};
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::mcp::manifest::PinnedManifest;
use crate::mcp::protocol::{Features, Revision};
use crate::policy::config::Name;

/// The format that is written. Format 1 is read too; its approvals lack `grants.settings` until
/// they are renewed.
pub const FORMAT: u32 = 2;

/// What to tell the user about an approval of format 1.
pub const NOT_YET_PINNED: &str = "its approval has format 1, which does not pin [mcp] and [policy]; \
    the next `mcp-trust approve` does";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub code: Code,
    pub grants: Grants,
    pub manifest: PinnedManifest,
    /// The revision that the server spoke, so that a session need not probe for it.
    pub protocol: Revision,
    pub features: Features,
}

/// The lock file. Approvals are parsed on demand, so a session pays only for its own servers.
#[derive(Serialize)]
pub struct Lock {
    #[serde(skip)]
    path: PathBuf,
    format: u32,
    servers: BTreeMap<Name, Box<RawValue>>,
}

impl Lock {
    /// Reads the lock. A missing or empty file approves nothing.
    pub fn load(path: &Path) -> Result<Self> {
        let text = files::read_text(path, input_limits::LOCK_BYTES)?.unwrap_or_default();
        Self::of_text(path, &text)
    }

    fn of_text(path: &Path, text: &str) -> Result<Self> {
        let lock = if text.trim().is_empty() {
            Self { path: PathBuf::new(), format: FORMAT, servers: BTreeMap::new() }
        } else {
            Self::parse(text).with_context(|| path.display().to_string())?
        };
        Ok(Self { path: path.to_owned(), ..lock })
    }

    fn parse(text: &str) -> Result<Self> {
        let fields = Object::parse(text).map_err(|error| {
            if text.lines().any(|line| line.starts_with("<<<<<<<")) {
                anyhow!("it has an unresolved merge conflict; keep either side and approve again")
            } else {
                anyhow!("it is damaged ({error}); restore it, or remove it and approve again")
            }
        })?;
        let format = match fields.get("format") {
            Some("1") => 1,
            Some("2") => FORMAT,
            Some(format) => bail!("it has format {format}, and this release reads formats 1 and 2"),
            None => bail!("it has no format number, so it is not a lock of mcp-confine"),
        };
        for (key, _) in fields.fields() {
            ensure!(["format", "servers"].contains(&key), "unknown key `{}`", excerpt(key));
        }
        let servers = Object::parse(fields.get("servers").unwrap_or("{}"))?
            .fields()
            .map(|(name, approval)| Ok((name.parse()?, RawValue::from_string(approval.into())?)))
            .collect::<Result<_>>()?;
        Ok(Self { path: PathBuf::new(), format, servers })
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.servers.keys()
    }

    pub fn approval(&self, name: &Name) -> Result<Option<Approval>> {
        let Some(text) = self.servers.get(name) else { return Ok(None) };
        // The manifest keeps its text, and a spec must be one line, so remove the indentation.
        let text: String = text.get().split(['\r', '\n']).map(str::trim_ascii_start).collect();
        serde_json::from_str(&text).map(Some).with_context(|| {
            format!("{}: the entry of `{name}` is damaged; restore the file", self.path.display())
        })
    }

    /// Sets or removes one server's approval while other writers wait.
    pub fn record(path: &Path, name: &Name, approval: Option<&Approval>) -> Result<()> {
        files::edit_text(path, input_limits::LOCK_BYTES, 0o644, |old| {
            let mut lock = Self::of_text(path, old)?;
            match approval {
                Some(approval) => {
                    let text = serde_json::value::to_raw_value(approval)?;
                    // If the approval is unchanged, leave the file byte for byte as it is.
                    let old = lock.servers.get(name).and_then(|old| Json::parse(old.get()).ok());
                    if old == Some(Json::parse(text.get())?) {
                        return Ok(None);
                    }
                    // Raise the format, so that the first release refuses the lock instead of
                    // enforcing only part of it.
                    if !approval.grants.is_of_format_1() {
                        lock.format = FORMAT;
                    }
                    lock.servers.insert(name.clone(), text);
                }
                None if lock.servers.remove(name).is_none() => return Ok(None),
                None => {}
            }
            let text = lock.to_text(input_limits::LOCK_BYTES);
            text.map(Some).with_context(|| format!("{} is left as it was", path.display()))
        })
    }

    /// Serialises the lock. It fails past `limit`, since a lock too large to load would stop every
    /// server.
    fn to_text(&self, limit: usize) -> Result<String> {
        let too_large =
            || anyhow!("it would pass the limit of {}", input_limits::describe_bytes(limit));
        let mut indented = Bounded { bytes: Vec::new(), limit };
        serde_json::to_writer_pretty(&mut indented, &Json::of(self)?).map_err(|_| too_large())?;
        // A reviewer reads this file, so nothing in it may be invisible.
        let text = json::escape_invisible(str::from_utf8(&indented.bytes)?) + "\n";
        if text.len() > limit { Err(too_large()) } else { Ok(text) }
    }
}

/// A writer with a size limit. Indenting a deeply nested manifest can make it a hundred times as
/// long.
struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
}

impl io::Write for Bounded {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        // Writing zero bytes signals that the writer is full.
        self.bytes.write(&piece[..piece.len().min(self.limit - self.bytes.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::Config;
    use serde_json::json;

    use super::*;
    use crate::base::testing::{any_json, seeded};
    use crate::mcp::manifest::Manifest;
    use crate::policy::config::Entry;

    #[test]
    fn a_lock_that_could_not_be_loaded_again_is_not_written() {
        let nested = format!("{}0{}", "[".repeat(100), "]".repeat(100));
        for entry in [nested, format!("\"{}\"", "\u{200b}".repeat(1000))] {
            let lock =
                Lock::parse(&format!(r#"{{"format": 1, "servers": {{"s": {entry}}}}}"#)).unwrap();
            assert!(lock.to_text(32 * input_limits::KIB).is_ok());
            let error = lock.to_text(4 * input_limits::KIB).unwrap_err();
            assert_eq!(error.to_string(), "it would pass the limit of 4 KiB");
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 32, ..seeded() })]

        #[test]
        fn an_approval_is_read_back_as_it_was_written(schema in any_json(), args in any::<Vec<String>>()) {
            let folder = tempfile::tempdir().unwrap();
            let (path, name) = (folder.path().join("mcp.lock"), "s".parse::<Name>().unwrap());
            let manifest = Manifest::parse(&json!({"tools": [{"name": "t", "inputSchema": schema}]}).to_string()).unwrap();
            let grants = Grants { entry: Entry { args, ..Entry::named(name.clone()) }, credentials: Vec::new(), bindings: Vec::new(), settings: None };
            let approval = Approval {
                code: Code::Remote,
                grants,
                manifest: manifest.pin().unwrap(),
                protocol: Revision::MODERN,
                features: Features::default(),
            };
            Lock::record(&path, &name, Some(&approval)).unwrap();
            let written = std::fs::read(&path).unwrap();

            let read = Lock::load(&path).unwrap().approval(&name).unwrap().unwrap();
            prop_assert_eq!(Manifest::from_pin(&read.manifest).unwrap(), manifest);
            prop_assert_eq!(&read.grants, &approval.grants);
            Lock::record(&path, &name, Some(&read)).unwrap();
            prop_assert_eq!(std::fs::read(&path).unwrap(), written);
        }
    }
}
