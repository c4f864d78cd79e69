//! Starting a server only to read its manifest.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde_json::json;

use super::admission::admit_credentials;
use super::asking::ReviewAsker;
use super::reporter::Reporter;
use super::upstream::{self, Observer, ServerCommand, Slot};
use crate::enforce::causes::Diagnosed;
use crate::enforce::log;
use crate::mcp::manifest::Manifest;
use crate::mcp::protocol::{Features, Revision};
use crate::policy::spec::Spec;

pub struct Live {
    pub manifest: Manifest,
    pub protocol: Revision,
    pub features: Features,
}

/// Reads the manifest through the server's own sandbox or transport, approved or not.
/// The log records the `purpose`, such as `review`, and the manifest's hash.
/// Without an `asker`, an unlisted host is refused whatever `on_unlisted` says.
pub fn read_live(spec: &Spec, purpose: &str, asker: Option<&ReviewAsker>) -> Result<Live> {
    let start = json!({"purpose": purpose, "workspace": spec.places.workspace});
    let reporter = Arc::new(Reporter::begin(spec, &log::new_session_id()?, &start)?);
    let observer = asker.map_or(Arc::new(()) as _, |asker| asker.observer(&reporter));
    let live = read(spec, &reporter, &observer);
    reporter.end(
        &live.as_ref().map_or("failed".to_owned(), |live| format!("read {}", live.manifest.hash())),
    );
    let named = |text: &str| format!("{}: {}", spec.name(), reporter.secrets.hide(text));
    live.map_err(|error| match error.downcast::<Diagnosed>() {
        Ok(found) => Diagnosed { failure: named(&found.failure), ..found }.into(),
        Err(error) => anyhow!(named(&format!("{error:#}"))),
    })
}

fn read(spec: &Spec, reporter: &Arc<Reporter>, observer: &Arc<dyn Observer>) -> Result<Live> {
    admit_credentials(spec, &spec.bindings, reporter)?;
    let slot = Slot::default();
    let mut connection = upstream::connect(spec, &ServerCommand::Step, reporter, observer, &slot)
        .inspect_err(|_| slot.stop(reporter, true))?;
    let manifest = connection.read_manifest(spec.entry.start_timeout());
    let (ending, greeting) = (connection.server.stop(), connection.greeting);
    let manifest = manifest
        .map_err(|error| ending.explain(spec, &format!("{error:#}{}", ending.quoted_stderr())))?;
    // A manifest goes into the lock, to the model and into CI's output, all as it is.
    if let Some(hit) = reporter.secrets.scanner()?.find(&manifest.to_string(), false).first() {
        bail!(
            "its manifest holds the value of a credential of class {}, so it is not pinned or shown",
            hit.class
        );
    }
    Ok(Live { manifest, protocol: greeting.revision, features: greeting.features })
}
