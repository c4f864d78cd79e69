//! Fetching images, which a session never does.

use std::io;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::sandbox::runtime::engine::{self, Brand, EngineClient};
use crate::policy::config::{Engine, ImageRef};

pub use engine::engine_for;

fn find(choice: Engine) -> Result<EngineClient> {
    let places = Places::find(None, None)?;
    let brand = Brand::of(choice, &places);
    engine::find(brand, &HostPrograms::of(&places)?).context(brand.name())
}

pub fn has_image(choice: Engine, image: &ImageRef) -> Result<bool> {
    let engine = find(choice)?;
    let found = engine.inspect(&image.to_string())?.finish().context(engine.brand.name())?;
    Ok(found.is_some_and(|found| found.has_digest(&image.digest)))
}

/// Pulls a tag or a digest, and gives the digest to pin. Progress goes to stderr.
pub fn pull_image(choice: Engine, written: &str) -> Result<ImageRef> {
    let pinned: Option<ImageRef> = written.contains('@').then(|| written.parse()).transpose()?;
    if let Some(pinned) = &pinned
        && has_image(choice, pinned)?
    {
        return Ok(pinned.clone());
    }
    let name = pinned.as_ref().map_or(without_tag(written), |pinned| &pinned.name);
    let with_digest = |digest: &str| format!("{name}@{digest}").parse::<ImageRef>();
    with_digest(&crate::base::digest::sha256(""))?;

    // A pull needs the user's proxy and registry logins, so it keeps their environment.
    let engine = find(choice)?;
    let mut pull = Command::new(&engine.program);
    pull.env("PATH", std::env::join_paths(&engine.path)?);
    let pulled = pull.args(["pull", "--", written]).stdout(io::stderr()).status()?;
    let (kind, shown) = (engine.brand.name(), excerpt(written));
    let image = engine.inspect(written)?.finish().context(kind)?;
    // An image that was built here is in no registry, and podman still has a digest for it.
    let is_local = written.starts_with("localhost/");
    let Some(image) = image.filter(|_| pulled.success() || is_local) else {
        bail!("{kind} could not pull {shown}; its own message is above");
    };
    if let Some(pinned) = &pinned {
        ensure!(image.has_digest(&pinned.digest), "{kind} pulled another digest than {shown}");
        return Ok(pinned.clone());
    }
    let known = image.repo_digests.unwrap_or_default();
    let mut of_this_name = known.iter().filter_map(|known| known.parse::<ImageRef>().ok());
    // The engine's spelling has the registry in it, so it means the same image on every machine.
    let found = of_this_name.find(|known| is_same_name(&known.name, name));
    found.with_context(|| {
        format!("{shown} has no digest; push it to a registry, and pull it from there")
    })
}

fn without_tag(written: &str) -> &str {
    written.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(written, |(name, _)| name)
}

/// Podman adds the default registry to a name, and Docker takes it away.
fn is_same_name(one: &str, other: &str) -> bool {
    let ends_with = |long: &str, short: &str| long.ends_with(&format!("/{short}"));
    one == other || ends_with(one, other) || ends_with(other, one)
}
