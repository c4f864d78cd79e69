//! The seatbelt runtime: the host's programs on macOS, under a profile that `sandbox-exec` applies.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::interface::{Advice, Argv, Kind, Runtime};
use crate::base::files::{folder_of, resolved};
use crate::enforce::sandbox::abilities::Abilities;
use crate::enforce::sandbox::control::Isolation;
use crate::enforce::sandbox::instance::{self, Instance, Startup};
use crate::enforce::sandbox::plan::Plan;
use crate::enforce::sandbox::run_folder;
use crate::enforce::sandbox::seatbelt::gate::Gate;
use crate::enforce::sandbox::seatbelt::profile::Rules;
use crate::enforce::sandbox::seatbelt::watcher::Setup;
use crate::enforce::sandbox::seatbelt::{CAN_START, checks};
use crate::enforce::sandbox::view::{Exposure, SETTINGS};
use crate::os::{IS_MACOS, fd};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub static SEATBELT: Kind = Kind {
    name: "seatbelt",
    abilities: Abilities {
        isolation: Isolation::Seatbelt,
        overlays_files: true,
        owns_network: true,
        ..Abilities::CHILD_PROCESS
    },
    differences: &[
        "Paths outside its grants, and hidden ones, can be seen to exist, with their size and owner",
        "It keeps the person's uid, and its TMPDIR has no size cap; there is no /tmp or /workspace",
        "It reaches hosts only through the proxy variables, and cannot listen or use Unix sockets",
        "It cannot watch folders, or use any service of macOS but the one that looks up users",
        "A new file that hide matches can be read for up to a second, until the server is stopped",
        "A process that detaches itself can outlive the server, still confined",
        "If mcp-run and mcp-init are killed at the same moment, the server can live on",
    ],
    alternatives: None,
    find: |inputs| {
        let gate = inputs.spec.entry.may_use_network().then(Gate::open).transpose()?;
        Ok(Box::new(Seatbelt { gate }))
    },
};

struct Seatbelt {
    gate: Option<Gate>,
}

impl Runtime for Seatbelt {
    fn kind(&self) -> &'static Kind {
        &SEATBELT
    }

    fn check(&self, plan: &mut Plan) -> Result<()> {
        let gate = self.gate_of(plan).map(|gate| (gate.address, gate.login.as_str()));
        plan.reroute(plan.routes.through_gate(gate));
        if gate.is_some() {
            // Go would otherwise verify certificates through a service that is denied.
            plan.env.entry("GODEBUG".into()).or_insert("x509sslcertoverrideplatform=1".into());
        }
        for folder in rules_of(plan)?.sealed {
            let folder = folder.display();
            plan.notices.push(format!(
                "{folder} is protected whole, as a protected path in it is too long, or is missing \
                 and has too many spellings"
            ));
        }
        Ok(())
    }

    fn argv(&self, plan: &Plan) -> Result<Argv> {
        let mut argv = Argv::new(plan.inputs.init);
        argv.add(["--seatbelt"]).add([sandbox_exec(plan)]).add(["-f"]).add([profile_file(plan)]);
        argv.add(rules_of(plan)?.profile().parameters);
        Ok(argv)
    }

    fn profile(&self, plan: &Plan) -> Result<Option<String>> {
        Ok(Some(rules_of(plan)?.profile().text))
    }

    fn launch(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        if !CAN_START || !sandbox_exec(plan).is_file() {
            bail!("it needs macOS, with its {SANDBOX_EXEC}");
        }
        plan.write_files()?;
        let run = plan.inputs.run;
        run_folder::write(&profile_file(plan), rules_of(plan)?.profile().text.as_bytes(), 0o400)?;
        let gate = self.gate_of(plan);
        let listeners = gate.map(|gate| &gate.listeners[..]).unwrap_or_default();
        let setup = Setup {
            checks: checks::plant(&resolved(&run.folder), plan.inputs.view)?,
            listeners: listeners.len() as i32,
            login: gate.map(|gate| gate.login.clone()).unwrap_or_default(),
            proxy_socket: run.proxy_socket(),
        };
        let mut files = vec![OwnedFd::from(fd::anonymous_file(&serde_json::to_vec(&setup)?)?)];
        for listener in listeners {
            files.push(listener.try_clone().context("its proxy's port")?.into());
        }
        let command = instance::bare_command(&self.argv(plan)?.0);
        let mut instance = Instance::start_child(plan, startup, command, files)?;
        instance.init = Some(instance.runtime_pid());
        Ok(instance)
    }

    fn unenforced(&self, plan: &Plan) -> Vec<String> {
        let gaps = [
            (!plan.inputs.spec.entry.mounts.is_empty(), "/workspace (write ${workspace} instead)"),
            (plan.routes.proxy().is_some(), "routes for clients that ignore the proxy variables"),
            (true, "ending of detached processes"),
        ];
        gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into()).collect()
    }

    fn advice(&self, failure: &str) -> Option<Advice> {
        failure.contains("sandbox_apply").then(|| Advice {
            summary: format!(
                "it was started inside another sandbox, and those of macOS do not nest ({failure})"
            ),
            fix: "start the client outside its own sandbox, or give the entry a `base_image`"
                .into(),
        })
    }
}

impl Seatbelt {
    /// A trial start has no network, though its entry has.
    fn gate_of(&self, plan: &Plan) -> Option<&Gate> {
        self.gate.as_ref().filter(|_| plan.inputs.spec.entry.may_use_network())
    }
}

/// Nothing can choose another program on macOS, or in a release. Tests on Linux put a stand-in
/// into the data folder, which no server can reach.
fn sandbox_exec(plan: &Plan) -> PathBuf {
    let stand_in = plan.inputs.spec.places.data.join("sandbox-exec");
    if CAN_START && !IS_MACOS && stand_in.is_file() { stand_in } else { SANDBOX_EXEC.into() }
}

fn profile_file(plan: &Plan) -> PathBuf {
    plan.inputs.run.folder.join("profile.sb")
}

fn rules_of(plan: &Plan) -> Result<Rules> {
    let (view, mut rules) = (plan.inputs.view, Rules::default());
    rules.port = plan.routes.proxy().map(|address| address.port());
    for bind in view.binds(&[]) {
        match (bind.exposure, view.mount_of(&bind.source.path)) {
            // A parent of a protected name, which the profile keeps in place anyway.
            (Exposure::Write, Some(mount)) if mount.source.path != bind.source.path => {}
            (Exposure::Read, Some(_)) if bind.is_overlay => rules.hold(&bind.source.path),
            (exposure, _) => rules.show(&bind.source.path, exposure)?,
        }
    }
    // A hidden file may also be among the system's.
    for overlay in view.overlays.iter().filter(|overlay| overlay.exposure == Exposure::Hidden) {
        rules.show(&overlay.source.path, Exposure::Hidden)?;
    }
    for name in view.unguarded.iter().chain(&view.tripwires) {
        // The name may be a link or be missing, but its folders are spelled as the disk has them.
        let name = resolved(folder_of(name)).join(name.file_name().unwrap_or_default());
        rules.hold(&name);
        let missing = name.ancestors().take_while(|up| up.symlink_metadata().is_err());
        missing.for_each(|path| rules.hold_other_spellings(path));
    }
    for project in view.projects.iter().filter(|project| view.is_writable(project)) {
        for setting in SETTINGS.iter().map(|name| project.join(name)) {
            rules.hold(&setting);
            rules.hold_other_spellings(&setting);
        }
    }
    for folder in [&plan.home, &plan.tmp] {
        rules.show(&resolved(folder), Exposure::Write)?;
    }
    for file in plan.files.iter().map(|(file, _)| file.as_path()).chain([plan.inputs.init]) {
        rules.show(&resolved(file), Exposure::Read)?;
    }
    checks::add_rules(&mut rules, &resolved(&plan.inputs.run.folder))?;
    Ok(rules)
}
