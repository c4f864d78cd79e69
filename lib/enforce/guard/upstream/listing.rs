//! Reading a server's whole manifest.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::opening::{Greeting, read_modern};
use super::server::Server;
use crate::base::input_limits::MANIFEST_PAGES;
use crate::base::json::{Extent, Json, Object, ObjectWriter};
use crate::mcp::manifest::{Kind, Manifest};
use crate::mcp::protocol::{Failure, code};

/// Every page of every list, or an error: a part is never returned.
///
/// `greet_again` reads a modern server's instructions anew. A legacy one states them only once.
pub fn read_manifest(
    server: &Server,
    greeting: &Greeting,
    greet_again: bool,
    timeout: Duration,
) -> Result<Manifest> {
    let mut reader = Reader {
        server,
        deadline: Instant::now() + timeout,
        bytes: 0,
        extent: Extent::default(),
        manifest: Manifest::default(),
    };
    let mut greeting = greeting.clone();
    if greet_again && greeting.revision.is_modern() {
        let result = reader
            .ask("server/discover", ObjectWriter::new())
            .map_err(|failure| server.error_of("server/discover", &failure))?;
        greeting =
            read_modern(&result).context("it no longer speaks the protocol version that it did")?;
    }
    let instructions = greeting.instructions.unwrap_or_default();
    reader.count(&instructions)?;
    reader.manifest.set_instructions(&instructions);

    let features = greeting.features;
    for (kind, is_offered) in
        Kind::ALL.into_iter().zip([features.tools, features.prompts, features.resources])
    {
        if is_offered {
            reader.read_list(kind)?;
        }
    }
    Ok(reader.manifest)
}

struct Reader<'a> {
    server: &'a Server,
    deadline: Instant,
    bytes: usize,
    extent: Extent,
    manifest: Manifest,
}

impl Reader<'_> {
    fn read_list(&mut self, kind: Kind) -> Result<()> {
        let (method, mut followed, mut cursor) =
            (kind.list_method(), HashSet::new(), None::<String>);
        for _ in 0..MANIFEST_PAGES {
            let mut params = ObjectWriter::new();
            params.optional("cursor", cursor.as_deref());
            let page = match self.ask(method, params) {
                // Many servers with resources have no handler for templates.
                Err(failure)
                    if cursor.is_none() && failure.code() == Some(code::METHOD_NOT_FOUND) =>
                {
                    return Ok(());
                }
                // Some end a list with an empty cursor, and refuse it when it comes back.
                Err(failure)
                    if cursor.as_deref() == Some("\"\"")
                        && failure.code() == Some(code::INVALID_PARAMS) =>
                {
                    return Ok(());
                }
                page => page.map_err(|failure| self.server.error_of(method, &failure))?,
            };
            self.count(&page)?;
            let page = Object::parse(&page).with_context(|| format!("its answer to {method}"))?;
            // Go writes an empty list as `null`, or leaves it out.
            let items = page.list(kind.key());
            let is_empty = page.get(kind.key()).is_none()
                && page.fields().all(|(_, value)| !value.starts_with('['));
            // Few clients ask for templates, so some servers answer in a form of their own.
            let has_no_templates = kind == Kind::Template && cursor.is_none();
            ensure!(
                items.is_some() || is_empty || has_no_templates,
                "its answer to {method} has no `{}` list",
                kind.key()
            );
            for item in items.into_iter().flatten() {
                self.extent.add(item).context("its manifest")?;
                Json::parse(item)
                    .and_then(|item| self.manifest.add(kind, item))
                    .with_context(|| format!("its answer to {method}"))?;
            }
            cursor = page.get("nextCursor").map(str::to_owned);
            if !cursor.as_ref().is_some_and(|next| followed.insert(next.clone())) {
                return Ok(());
            }
        }
        bail!("its answer to {method} has more than the limit of {MANIFEST_PAGES} pages")
    }

    fn ask(&self, method: &str, params: ObjectWriter) -> Result<String, Failure> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.server.peer.ask(method, &self.server.params(params, ObjectWriter::new()), Some(left))
    }

    fn count(&mut self, text: &str) -> Result<()> {
        self.bytes += text.len();
        Manifest::check_size(self.bytes)
    }
}
