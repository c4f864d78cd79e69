//! Fetching images, which a session never does.

use std::io;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::base::cli::output;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::code::Launch;
use crate::enforce::sandbox::one_off;
use crate::enforce::sandbox::plan::INIT;
use crate::enforce::sandbox::runtime::engine::{self, Brand, EngineClient};
use crate::policy::config::{Engine, ImageRef};
use crate::policy::spec::Spec;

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

    let engine = find(choice)?;
    let pull = |image: &str| -> Result<_> {
        Ok(online(&engine)?.args(["pull", "--", image]).stdout(io::stderr()).status()?)
    };
    let (mut asked, mut pulled) = (written.to_owned(), pull(written)?);
    // Podman refuses a name with no registry, unless its settings say where to look.
    if !pulled.success() && engine.brand == Brand::Podman && with_registry(name) != name {
        asked = with_registry(written);
        pulled = pull(&asked)?;
    }
    let (kind, shown) = (engine.brand.name(), excerpt(written));
    let image = engine.inspect(&asked)?.finish().context(kind)?;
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
    // With its registry in it, a name means the same image on every machine.
    let known = known.iter().filter_map(|known| with_registry(known).parse::<ImageRef>().ok());
    let known: Vec<_> = known.filter(|known| is_same_name(&known.name, name)).collect();
    // Podman also has the digest for this machine's architecture alone, and does not say which it is.
    let index = known.iter().find(|image| known.len() > 1 && is_index(&engine, image));
    if index.is_none() && known.len() > 1 {
        output::say(format_args!(
            "{kind} has several digests for {shown}, and the one taken may be for this architecture \
             alone; for an entry that others use, write the digest that the registry shows"
        ));
    }
    index.or(known.first()).cloned().with_context(|| {
        format!("{shown} has no digest; push it to a registry, and pull it from there")
    })
}

/// Has rootless podman make its copy of the image for this user, which can take minutes. A
/// server's first start would otherwise run out of time.
pub fn prepare_first_start(spec: &Spec) -> Result<()> {
    let engine = find(engine_for(spec))?;
    if engine.brand == Brand::Podman && engine.is_rootless {
        let (mut spec, mut launch) = (spec.clone(), Launch::default());
        launch.argv = vec![INIT.into(), "--version".into()];
        spec.entry.start_timeout = 1800.0.try_into().ok();
        // Whatever fails here fails again at the start, which explains it.
        let _ = one_off::run_job(&spec, launch, None);
    }
    Ok(())
}

/// The engine's client with the user's environment, which holds their proxy and registry logins.
fn online(engine: &EngineClient) -> Result<Command> {
    let mut command = Command::new(&engine.program);
    command.env("PATH", std::env::join_paths(&engine.path)?);
    Ok(command)
}

/// Whether the registry says that this digest is of a list of images, one for each architecture.
fn is_index(engine: &EngineClient, image: &ImageRef) -> bool {
    let ask = || -> Result<Value> {
        let output = online(engine)?.args(["manifest", "inspect", &image.to_string()]).output()?;
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    ask().is_ok_and(|answer| answer["manifests"].as_array().is_some_and(|all| !all.is_empty()))
}

/// Spells out what Docker means by a name with no registry.
fn with_registry(image: &str) -> String {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => image.to_owned(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    }
}

fn without_tag(written: &str) -> &str {
    written.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(written, |(name, _)| name)
}

/// Podman adds the default registry to a name, and Docker takes it away.
fn is_same_name(one: &str, other: &str) -> bool {
    let ends_with = |long: &str, short: &str| long.ends_with(&format!("/{short}"));
    one == other || ends_with(one, other) || ends_with(other, one)
}
