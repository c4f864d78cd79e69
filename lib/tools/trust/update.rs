//! `mcp-trust update`: a newer package or image, installed beside the one that is in use.

use anyhow::{Context, Result, bail};

use super::proposal::Proposal;
use crate::enforce::approval::{self, Standing};
use crate::enforce::code::{self, Pull};
use crate::policy::config::{Package, Source};
use crate::policy::spec::Spec;
use crate::tools::images;

/// Points the spec at the newer source. `version` is a package's version, range or tag, or an
/// image's tag or digest.
pub fn aim(spec: &mut Spec, version: Option<&str>) -> Result<Pull> {
    let (written, name) = (spec.entry.clone(), spec.name().clone());
    match written.source() {
        Source::Package(package) => {
            let wanted = version.unwrap_or("latest");
            let loose = Package { version: wanted.to_owned(), ..package.clone() }.to_string();
            spec.entry.package = Some(code::exact_package(&spec.places, &written, &loose)?);
            // Finding the version has just resolved its tree, unless it was given exactly.
            let is_fresh = !package.registry.is_exact_version(wanted)
                && written.base_image.is_none()
                && spec.entry.package != written.package;
            Ok(if is_fresh { Pull::IfNeeded } else { Pull::Newest })
        }
        Source::Image(image) => {
            let tag = version.with_context(|| {
                format!(
                    "an entry keeps no tag, so name one: `mcp-trust update {} TAG`",
                    spec.in_a_command()
                )
            })?;
            let separator = if tag.starts_with("sha256:") { '@' } else { ':' };
            let wanted = format!("{}{separator}{tag}", image.name);
            spec.entry.image = Some(images::pull_image(images::engine_for(spec), &wanted)?);
            Ok(Pull::IfNeeded)
        }
        _ => bail!(
            "{name} is no package or image, so it has no versions; after it has changed, {}",
            approval::advice(spec)
        ),
    }
}

/// Whether approving this would change nothing.
pub fn is_current(proposal: &Proposal) -> Result<bool> {
    let is_same = proposal.spec.approval.as_ref().is_some_and(|approval| {
        approval.code == proposal.code && approval.manifest.hash == proposal.live.manifest.hash()
    });
    Ok(is_same && matches!(approval::standing(&proposal.spec, None)?, Standing::Approved))
}
