//! What `import` and `unwrap` print: one report for each file.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::base::layout;
use crate::base::text::{count, one_line};
use crate::policy::config::{Entry, Mount, Name, Network};
use crate::policy::spec::Spec;

#[derive(Serialize)]
pub struct Importing {
    pub file: PathBuf,
    pub dry_run: bool,
    pub servers: Vec<Row>,
    pub backup: Option<PathBuf>,
    /// The command that wraps what has been approved.
    #[serde(skip)]
    pub to_wrap: String,
    /// Whether the user has just seen the servers' grants.
    #[serde(skip)]
    pub was_reviewed: bool,
}

#[derive(Serialize)]
pub struct Row {
    /// The entry's name in the client's file.
    pub name: String,
    pub project: Option<PathBuf>,
    pub state: Progress,
    #[serde(flatten)]
    pub server: Option<Server>,
    /// Why it is not wrapped, with the fix.
    pub reason: Option<String>,
    pub notes: Vec<String>,
    /// Its server, if that is in the config.
    #[serde(skip)]
    pub spec: Option<Spec>,
    #[serde(skip)]
    pub needs_approval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// The client starts it through `mcp-session`.
    Wrapped,
    /// It is approved, and `--wrap` would wrap it.
    Ready,
    /// It is in the config, and would not work if it were wrapped now.
    Imported,
    /// It is disabled.
    Off,
    /// It could not be imported.
    Unconfined,
}

/// What an entry became.
#[derive(Serialize)]
pub struct Server {
    server: Name,
    source: String,
    mounts: Vec<Mount>,
    network: Option<Network>,
}

impl Server {
    pub fn of(entry: &Entry) -> Self {
        Self {
            server: entry.name.clone(),
            source: entry.source().to_string(),
            mounts: [&entry.mounts[..], &entry.host_mounts].concat(),
            network: entry.url.is_none().then(|| entry.network.clone()),
        }
    }
}

impl fmt::Display for Importing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", self.file.display(), count(self.servers.len(), "server"))?;
        self.servers.iter().try_for_each(|row| write!(f, "\n{row}"))?;
        self.write_ending(f)
    }
}

impl Importing {
    pub(super) fn named(&self, states: &[Progress]) -> String {
        let rows = self.servers.iter().filter(|row| states.contains(&row.state));
        rows.map(|row| one_line(&row.name)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn write_ending(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f)?;
        if let Some(backup) = &self.backup {
            writeln!(
                f,
                "Restart the client to use what is wrapped. `mcp-trust unwrap` undoes this."
            )?;
            writeln!(f, "The old file, with any keys in it, is {}", backup.display())?;
        }
        let bare = self.named(&[Progress::Ready, Progress::Imported, Progress::Unconfined]);
        if !bare.is_empty() {
            write!(f, "{}", layout::hanging("Left as they were, and UNCONFINED: ", &bare))?;
        }
        if self.dry_run {
            writeln!(f, "This was a dry run: the config and the client's file are unchanged.")?;
        } else if !self.named(&[Progress::Ready, Progress::Imported]).is_empty() {
            writeln!(f, "To wrap those that are approved: {}", self.to_wrap)?;
        }
        Ok(())
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = match self.state {
            Progress::Wrapped => "wrapped",
            Progress::Ready => "approved, and ready to wrap",
            Progress::Imported => "imported",
            Progress::Off => "off",
            Progress::Unconfined => "NOT imported",
        };
        writeln!(f, "{}: {state}", one_line(&self.name))?;
        let mut line = |label: &str, text: &str| {
            write!(f, "{}", layout::hanging(&format!("  {label:9}"), &one_line(text)))
        };
        if let Some(project) = &self.project {
            line("project", &project.to_string_lossy())?;
        }
        if let Some(Server { server, source, mounts, network }) = &self.server {
            if server.as_str() != self.name {
                line("server", server.as_str())?;
            }
            line("source", source)?;
            mounts.iter().try_for_each(|mount| line("mount", &mount.to_string()))?;
            network.iter().try_for_each(|network| line("network", &network.to_string()))?;
        }
        self.notes.iter().try_for_each(|note| line("note", note))?;
        let label = if self.server.is_some() { "next" } else { "why" };
        self.reason.iter().try_for_each(|reason| line(label, reason))
    }
}

#[derive(Serialize)]
pub struct Unwrapping {
    pub file: PathBuf,
    /// The entries that were wrapped.
    pub servers: Vec<Restored>,
    /// The backups, which are kept if the file was edited after wrapping and so could not be
    /// restored exactly.
    pub backups: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Restored {
    pub name: String,
    pub restored: bool,
}

impl fmt::Display for Unwrapping {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", self.file.display(), count(self.servers.len(), "wrapped server"))?;
        for Restored { name, restored } in &self.servers {
            let outcome = match restored {
                true => "restored, and UNCONFINED from the client's next start",
                false => "left wrapped, since there is no backup of an entry with this name",
            };
            writeln!(f, "  {}: {outcome}", one_line(name))?;
        }
        self.backups.iter().try_for_each(|backup| {
            writeln!(f, "Later edits were kept, and so is the backup {}", backup.display())
        })
    }
}
