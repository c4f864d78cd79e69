//! Following the config and the lock: noticing a change, and telling whether it needs a restart.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::base::files::{self, Stamp};
use crate::base::places::Places;
use crate::enforce::credentials;
use crate::policy::config::{CredentialSource, Entry, Name, Settings};
use crate::policy::managed;
use crate::policy::spec::{Catalog, Spec};

/// Watches the files that a policy is read from. A look costs one `stat` of each.
#[derive(Clone)]
pub struct Follower {
    files: Vec<PathBuf>,
    seen: Vec<Option<Stamp>>,
}

impl Follower {
    /// How often the files are looked at between requests.
    pub const INTERVAL: Duration = Duration::from_millis(250);

    /// Any change from now on is noticed.
    pub fn new(places: &Places) -> Self {
        let mut files = vec![places.config.clone(), places.lock(), places.change_marker()];
        files.extend(managed::files());
        Self { seen: files.iter().map(|file| Stamp::of(file)).collect(), files }
    }

    /// For a policy that another process read shortly before `time`: a file that may have changed
    /// since then counts as changed.
    pub fn since(mut self, time: SystemTime) -> Self {
        let earliest = time - Duration::from_secs(2);
        for stamp in &mut self.seen {
            stamp.take_if(|stamp| stamp.changed_at() >= earliest);
        }
        self
    }

    /// Whether a file has changed since the last look.
    pub fn has_changed(&mut self) -> bool {
        let mut has_changed = false;
        for (file, seen) in self.files.iter().zip(&mut self.seen) {
            has_changed |= std::mem::replace(seen, Stamp::of(file)) != *seen;
        }
        has_changed
    }
}

/// The server's spec as the files have it now; `None` if the config has no such server.
pub fn read_spec(places: &Places, name: &Name) -> Result<Option<Spec>> {
    let catalog = Catalog::open(places.clone())?;
    let entry = catalog.config.servers.iter().find(|entry| entry.name == *name);
    entry.map(|entry| catalog.spec_of(entry.clone())).transpose()
}

/// What a running sandbox or transport was made from, and cannot take a change to.
pub struct Launch {
    spec: Spec,
    /// Of the stored keys that the server holds itself.
    keys: Vec<Option<Stamp>>,
    /// Of the managed policies, if it is `mcp-http`, which reads them once.
    policies: Vec<Option<Stamp>>,
}

impl Launch {
    /// A key of the entry needs a restart unless it is cleared here, where only the guard reads it
    /// or the running proxy can be told of it.
    pub fn of(spec: &Spec) -> Self {
        let mut spec = spec.clone();
        let (runtime, engine) = (Some(spec.runtime()), Some(spec.engine()));
        spec.entry = Entry {
            runtime,
            engine,
            network: Default::default(),
            private_network: spec
                .entry
                .url
                .as_ref()
                .map(|_| spec.entry.private_network.clone())
                .unwrap_or_default(),
            tools: Default::default(),
            ask: Default::default(),
            ask_to_write: false,
            workspaces: None,
            min_role: None,
            private: false,
            redact_shapes: None,
            on_drift: None,
            start: None,
            start_timeout: None,
            idle_timeout: None,
            // `mcp-http` keeps a time-out of its own.
            call_timeout: spec.entry.call_timeout.filter(|_| spec.entry.url.is_some()),
            ..spec.entry
        };
        spec.settings = Settings { max_message: spec.settings.max_message, ..Settings::default() };
        let held = spec.entry.credential_uses().into_iter().filter(|used| !used.stand_in);
        let held = held.filter(|_| spec.entry.url.is_none());
        let keys = held.map(|used| credentials::stored_stamp(&spec.places, &used.name)).collect();
        let policies = spec.entry.url.as_ref().map(|_| managed::stamps()).unwrap_or_default();
        Self { spec, keys, policies }
    }

    /// Whether a server that was launched like this can go on under `next`.
    pub fn serves(&self, next: &Self) -> bool {
        let (old, new) = (&self.spec, &next.spec);
        let code = |spec: &Spec| spec.approval.as_ref().map(|approval| approval.code.clone());
        let grants = new.grants();
        (&old.entry, old.settings.max_message, code(old), &self.keys)
            == (&new.entry, new.settings.max_message, code(new), &next.keys)
            && self.policies == next.policies
            && grants.credentials.iter().all(|used| old.credentials.contains(used))
            // `mcp-http` follows a revoked binding by itself, but takes no new one.
            && (new.entry.url.is_none() || grants.bindings.iter().all(|binding| old.grants().bindings.contains(binding)))
            && next.guarded_paths().all(|path| self.guarded_paths().any(|known| known == path))
    }

    /// The config's programs and key files that this server's mounts may hold, and must then protect.
    fn guarded_paths(&self) -> impl Iterator<Item = PathBuf> {
        let Spec { entry, places, host_code, credentials, .. } = &self.spec;
        let key_files = credentials.iter().filter_map(|credential| match &credential.source {
            Some(CredentialSource::File(path)) => places.configured_path(path).ok(),
            _ => None,
        });
        host_code.iter().cloned().chain(key_files).filter(|path| {
            !entry.host_mounts.is_empty()
                || (!entry.mounts.is_empty()
                    && files::resolved(path).starts_with(&places.workspace))
        })
    }
}
