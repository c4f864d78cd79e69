//! The list of runtimes, and which of them may serve an entry.
//!
//! `docs/architecture.md` lists the steps for adding one.

mod bwrap;
mod container;
mod container_args;
mod direct;
pub mod engine;
mod engine_site;
mod interface;
mod seatbelt;
mod shares;
mod static_init;

use anyhow::{Result, bail, ensure};

use super::plan::{Plan, PlanInputs};
use crate::policy::config::{Runtime as Choice, Transport};
use crate::policy::spec::Spec;
pub use interface::{Kind, Runtime};
pub use static_init::check_init_for_images;

/// Every runtime, in the order in which `runtime = "auto"` tries them.
pub static ALL: &[&Kind] = &[
    &bwrap::BWRAP,
    &direct::LANDLOCK,
    &seatbelt::SEATBELT,
    &container::PODMAN,
    &container::DOCKER,
    &direct::HOST_PROCESS,
];

/// Whether a runtime is meant for this system. One that is not is tried only if it is named.
pub fn suits_this_system(kind: &Kind) -> bool {
    !kind.abilities.confines_host_programs() || kind.abilities.is_seatbelt() == crate::os::IS_MACOS
}

/// The runtimes to try for an entry, best first. None confines less than the entry declares.
pub fn candidates(spec: &Spec) -> Result<Vec<&'static Kind>> {
    let (entry, all) = (&spec.entry, ALL.iter().copied());
    match entry.transport() {
        Transport::Http => bail!("it is remote, so `mcp-http` serves it"),
        Transport::HostProcess if spec.policy.allow_host_mcp => {
            return Ok(all.filter(|kind| !kind.abilities.confines()).collect());
        }
        Transport::HostProcess => bail!(
            "transport = \"host-process\" would run it UNCONFINED; remove that line, or set \
             allow_host_mcp = true under [policy]"
        ),
        Transport::Container | Transport::Sandbox => {}
    }
    let in_image = engine::image_of(entry).is_some();
    let able = all.filter(|it| it.abilities.confines() && it.abilities.runs_images == in_image);
    let named = |name: &str| able.clone().filter(|kind| kind.name == name).collect::<Vec<_>>();
    if in_image {
        if let Some(choice) = entry.runtime.filter(|choice| *choice != Choice::Auto) {
            ensure!(
                !named(&choice.to_string()).is_empty(),
                "runtime = \"{choice}\" cannot use a `base_image`; remove one of the two"
            );
        }
        return Ok(named(engine::Brand::of(engine::engine_for(spec), &spec.places).name()));
    }
    let choice = spec.runtime();
    let kinds = if choice == Choice::Auto {
        able.filter(|kind| suits_this_system(kind)).collect()
    } else {
        named(&choice.to_string())
    };
    ensure!(!kinds.is_empty(), "runtime = \"{choice}\" under [mcp] needs a `base_image` here");
    Ok(kinds)
}

/// Makes the plan for a runtime, or says why that runtime cannot enforce the entry.
pub fn plan_for<'a>(runtime: &dyn Runtime, inputs: &'a PlanInputs) -> Result<Plan<'a>> {
    let mut plan = Plan::new(inputs, runtime.abilities(), runtime.account(inputs))?;
    runtime.check(&mut plan)?;
    Ok(plan)
}

/// Calls `attempt` with a checked plan, and again each time the runtime gives up a limit.
pub fn try_with<T>(
    runtime: &mut dyn Runtime,
    inputs: &PlanInputs,
    mut attempt: impl FnMut(&dyn Runtime, Plan) -> Result<T>,
) -> Result<T> {
    loop {
        match attempt(runtime, plan_for(runtime, inputs)?) {
            Err(error) if runtime.drop_unsupported_limit(&format!("{error:#}").to_lowercase()) => {}
            outcome => return outcome,
        }
    }
}
