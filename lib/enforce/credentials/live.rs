//! The bindings as the config has them now, so that revoking one reaches a running session.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::base::files::Stamp;
use crate::os::Locked;
use crate::policy::config::{Binding, Config};
use crate::policy::spec::Spec;

pub struct LiveBindings {
    config: PathBuf,
    at_start: Vec<Binding>,
    /// These hold without being in the config.
    for_session: Vec<Binding>,
    last_read: Mutex<Option<(Stamp, Arc<[Binding]>)>>,
}

impl LiveBindings {
    pub fn of(spec: &Spec) -> Self {
        Self::new(spec.places.config.clone(), spec.bindings.clone(), spec.session_bindings.clone())
    }

    pub fn new(config: PathBuf, at_start: Vec<Binding>, for_session: Vec<Binding>) -> Self {
        Self { config, at_start, for_session, last_read: Mutex::new(None) }
    }

    /// The bindings that existed at the start and still do; later ones are not approved. It costs
    /// one `stat` while the config is unchanged, and fails if the config cannot be read.
    pub fn current(&self) -> Result<Arc<[Binding]>> {
        if self.at_start.is_empty() {
            return Ok(Arc::default());
        }
        let failure = "the bindings cannot be checked";
        let stamp = Stamp::of(&self.config)
            .with_context(|| format!("{failure}: {} is gone", self.config.display()))?;
        let mut last_read = self.last_read.locked();
        if let Some((_, bindings)) = last_read.as_ref().filter(|(seen, _)| *seen == stamp) {
            return Ok(Arc::clone(bindings));
        }
        let mut now = Config::load(&self.config).context(failure)?.bindings;
        now.extend_from_slice(&self.for_session);
        let pairs = self.at_start.iter().flat_map(|old| now.iter().map(move |new| (old, new)));
        let bindings: Arc<[_]> = pairs.filter_map(|(old, new)| common_part(old, new)).collect();
        *last_read = Some((stamp, Arc::clone(&bindings)));
        Ok(bindings)
    }
}

fn common_part(old: &Binding, new: &Binding) -> Option<Binding> {
    if old.class != new.class || old.host != new.host {
        return None;
    }
    let mut common = old.clone();
    common.positions.retain(|position| new.positions.contains(position));
    if old.allows_method("*") {
        common.methods.clone_from(&new.methods);
    } else {
        common.methods.retain(|method| new.allows_method(method));
    }
    (!common.positions.is_empty() && !common.methods.is_empty()).then_some(common)
}
