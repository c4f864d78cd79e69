//! The podman and Docker runtimes: an image, in a container.

use std::fs::{self, File};
use std::mem::take;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Error, Result, anyhow};

use super::container_args::{self, Controllers};
use super::engine::{self, Brand, EngineClient};
use super::interface::{Argv, Kind, Runtime};
use super::shares::{self, Moved, Trail};
use super::static_init;
use crate::enforce::sandbox::abilities::{Abilities, Account};
use crate::enforce::sandbox::instance::{Aborted, Instance, Startup};
use crate::enforce::sandbox::plan::{INIT, NOBODY, Plan, PlanInputs};
use crate::enforce::sandbox::{channel, run_folder, view};

const NO_LANDLOCK: &str =
    "Landlock is not added to its container, since it can close a virtual machine's shared folders";
const IMAGE: &str = "The programs and libraries are the image's, not the host's";
const ROOT: &str =
    "Started by root, it runs as uid 0 with no capabilities if uid 65534 could not use its mounts";

pub static PODMAN: Kind = Kind {
    name: Brand::Podman.name(),
    abilities: Abilities::CONTAINER,
    differences: &[IMAGE, ROOT],
    alternatives: None,
    find: |inputs| find(Brand::Podman, inputs),
};

pub static DOCKER: Kind = Kind {
    name: Brand::Docker.name(),
    differences: &[
        IMAGE,
        ROOT,
        "Under rootless Docker it is uid 0 inside, which is the person outside",
        "An image's VOLUME is writable where the kernel has no Landlock",
    ],
    find: |inputs| find(Brand::Docker, inputs),
    ..PODMAN
};

/// How podman, crun and runc say that this user can have no limits. Docker warns, and goes on.
#[rustfmt::skip]
const NO_CONTROLLER: &[&str] = &[
    "controller `", "memory.max", "memory.swap.max", "pids.max", "cannot specify resource limits",
    "could not join or create cgroup", "rootless needs no limits",
];

fn find(brand: Brand, inputs: &PlanInputs) -> Result<Box<dyn Runtime>> {
    let engine = engine::find(brand, &inputs.view.host_programs)?;
    if !engine.is_in_vm {
        static_init::check_init(inputs.init)?;
    }
    Ok(Box::new(Container { engine, controllers: Controllers::ALL }))
}

struct Container {
    engine: EngineClient,
    controllers: Controllers,
}

impl Runtime for Container {
    fn kind(&self) -> &'static Kind {
        if self.engine.brand == Brand::Podman { &PODMAN } else { &DOCKER }
    }

    fn abilities(&self) -> Abilities {
        Abilities { shares_inodes: !self.engine.is_in_vm, ..self.kind().abilities }
    }

    /// When root starts a container, it uses uid 65534 if every mount is read-only and
    /// world-readable.
    fn account(&self, inputs: &PlanInputs) -> Account {
        let PlanInputs { spec, view, person, .. } = *inputs;
        let mut seen = view.mounts.iter().map(|m| &m.source).chain(view.code.iter().map(|c| &c.0));
        let is_nobody = person.0 == 0
            && spec.entry.uid.is_none()
            && !view.can_write_anything()
            // An image's own /root is closed to other users.
            && seen.all(|source| source.mode & 0o004 != 0 && !source.path.starts_with("/root"));
        let is_rootless = |brand| self.engine.is_rootless && self.engine.brand == brand;
        let ids = match spec.entry.uid {
            Some(uid) if uid != person.0 => (uid, uid),
            None if is_rootless(Brand::Docker) => (0, 0),
            None if is_nobody => (NOBODY, NOBODY),
            _ => person,
        };
        // In a rootless engine's shared namespace, uid 0 is the person already.
        Account { ids, is_nobody, has_own_user_namespace: is_rootless(Brand::Podman) && ids.0 != 0 }
    }

    fn check(&self, plan: &mut Plan) -> Result<()> {
        // Engines pass paths as JSON and CSV, and with `relabel` between colons.
        let relabel = plan.inputs.spec.entry.relabel;
        let is_awkward = |text: &str| text.contains("\r\n") || relabel && text.contains(':');
        let can_name = |path: &Path| path.to_str().is_some_and(|text| !is_awkward(text));
        for folder in view::seal_above_unnamable(&mut plan.binds, can_name) {
            plan.notices.push(format!(
                "{} is read-only, because {} cannot be given the name of a protected path in it; \
                 rename the folder there that is not UTF-8, or has a line break or a colon",
                folder.display(),
                self.kind().name
            ));
        }
        if self.engine.is_in_vm {
            shares::check_covers_hold(&plan.binds)?;
        }
        Ok(())
    }

    fn argv(&self, plan: &Plan) -> Result<Argv> {
        container_args::argv(&self.engine, self.controllers, plan)
    }

    fn launch(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        let launch = if self.engine.is_in_vm { Self::launch_in_vm } else { Self::launch_here };
        launch(self, plan, startup).map_err(|error| {
            match error.downcast_ref() {
            Some(Aborted::TooSlow) if plan.account.has_own_user_namespace => error.context(format!(
                "podman copies an image at its first start, which `mcp-trust pull {}` waits for",
                plan.inputs.spec.name()
            )),
            _ => error,
        }
        })
    }

    fn drop_unsupported_limit(&mut self, failure: &str) -> bool {
        let says = |signs: &[&str]| signs.iter().any(|sign| failure.contains(sign));
        if says(&["cpu.max", "controller `cpu`", "cpu cfs", "range of cpus"]) {
            return take(&mut self.controllers.cpu);
        }
        self.engine.brand == Brand::Podman && says(NO_CONTROLLER) && take(&mut self.controllers.any)
    }

    fn engine(&self) -> Option<&EngineClient> {
        Some(&self.engine)
    }
}

impl Container {
    fn launch_here(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        // Inspecting the image and starting it are both slow, so they run at the same time.
        let spec = plan.inputs.spec;
        let inspection = self.engine.inspect_image_of(spec)?;
        let start = |(command, discard)| Instance::start_by_socket(plan, startup, command, discard);
        match self.commands(plan).and_then(start) {
            Ok(mut instance) => {
                instance.image = inspection.require_pinned(spec)?.config.unwrap_or_default();
                Ok(instance)
            }
            Err(error) if error.is::<Aborted>() => {
                inspection.abandon();
                Err(error)
            }
            Err(error) => {
                inspection.require_pinned(spec)?;
                Err(self.engine.obstacle().map_or(error, |why| anyhow!(why)))
            }
        }
    }

    fn launch_in_vm(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        let PlanInputs { spec, run, init, .. } = plan.inputs;
        let image = self.engine.inspect_image_of(spec)?.require_pinned(spec)?;
        // The machine may not share the folder that the commands are installed in.
        let init = fs::read(static_init::for_image(init, &image.architecture)?)?;
        run_folder::write(&run.init(), &init, 0o555)?;
        drop(init);

        let mut outcome = self.start_in_vm(plan, startup);
        // Work in a folder and in the one above it, at the same moment, looks like a move.
        for _ in 0..2 {
            if outcome.as_ref().is_err_and(Error::is::<Moved>) {
                outcome = self.start_in_vm(plan, startup);
            }
        }
        let mut instance = outcome?;
        instance.image = image.config.unwrap_or_default();
        Ok(instance)
    }

    fn start_in_vm(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        let (trail, (command, discard)) = (Trail::record(&plan.binds)?, self.commands(plan)?);
        let explain = |error: Error| {
            let known =
                || shares::explain(plan, &error.to_string()).or_else(|| self.engine.obstacle());
            (!error.is::<Aborted>()).then(known).flatten().map_or(error, |why| anyhow!(why))
        };
        let (mut instance, greeting) =
            Instance::start_by_stdio(plan, startup, command, discard).map_err(explain)?;
        trail.check()?;
        instance.channel.iter().try_for_each(|it| shares::check_are_shared(plan, it))?;

        let mut setup = plan.setting();
        setup.proxy_socket = channel::relayed_proxy_socket();
        // A share makes up the owners of its files, so they say nothing about the server's user.
        setup.owned_file = setup.owned_file.filter(|_| !greeting.has_shares).map(|_| INIT.into());
        if greeting.has_shares {
            setup.highest_landlock_level = 0;
            instance.notices.push(NO_LANDLOCK.into());
        }
        instance.set_up(setup, startup)
    }

    /// The command that runs the container, and what removes the container if that fails to.
    fn commands(&self, plan: &Plan) -> Result<(Command, Box<dyn Fn()>)> {
        let PlanInputs { spec, run, .. } = plan.inputs;
        plan.write_files()?;
        // From now on, a sweep asks this engine for leftovers.
        File::create(spec.places.data_folder("engines")?.join(self.kind().name))?;
        let mut command = self.engine.command();
        // With its own process group, a Ctrl-C reaches only `mcp-run`, which ends things in order.
        command.args(&self.argv(plan)?.0[1..]).process_group(0);
        let engine = self.engine.clone();
        let name = engine::container_name(spec.name().as_str(), &run.session);
        Ok((command, Box::new(move || engine.discard(&name))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_about_a_limit_leaves_one_out() {
        let (podman, docker, no_cpu, none) = (Brand::Podman, Brand::Docker, Some(0), Some(1));
        for (brand, failure, lacking) in [
            (docker, "NanoCPUs can not be set, as your kernel does not support CPU CFS", no_cpu),
            (podman, "the requested cgroup controller `cpu` is not available", no_cpu),
            (podman, "crun: controller `memory` is not available under /sys/fs/cgroup", none),
            (podman, "cannot set memory limit: container could not join or create cgroup", none),
            (podman, "rootless needs no limits + no cgrouppath", none),
            (podman, "cannot set up namespace using newuidmap", None),
        ] {
            let (program, path) = Default::default();
            let engine = EngineClient { brand, program, path, is_rootless: true, is_in_vm: false };
            let mut container = Container { engine, controllers: Controllers::ALL };
            let retries = container.drop_unsupported_limit(&failure.to_lowercase());
            let Controllers { cpu, any } = container.controllers;
            assert_eq!([cpu, any].iter().position(|has| !has), lacking, "{failure}");
            assert_eq!(retries, lacking.is_some());
        }
    }
}
