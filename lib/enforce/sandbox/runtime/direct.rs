//! The runtimes that start `mcp-init` as a plain child: Landlock, and the unconfined host process.

use anyhow::{Result, ensure};

use super::interface::{Argv, Kind, Runtime};
use crate::enforce::sandbox::abilities::Abilities;
use crate::enforce::sandbox::control::{Isolation, NameRange};
use crate::enforce::sandbox::instance::{self, Instance, Startup};
use crate::enforce::sandbox::plan::{Plan, PlanInputs};
use crate::os::native::{self, FIRST_HANDED};
use crate::os::rights::TCP;

pub static LANDLOCK: Kind = Kind {
    name: "landlock",
    abilities: Abilities {
        isolation: Isolation::Landlock,
        owns_network: true,
        name_range: NameRange::PublicLooking,
        ..Abilities::CHILD_PROCESS
    },
    differences: &[
        "Paths outside its grants can be seen to exist, with their size and owner",
        "It keeps the person's uid, with no capabilities",
        "Its TMPDIR has no size cap, and there is no /tmp, /dev/shm or /workspace",
        "It cannot listen, even on loopback, use UDP or Unix sockets, or watch files",
        "Its TCP options do nothing, and a process that forbids tracing has no network",
        "Programs that look names up with musl or c-ares need the proxy variables",
        "Before Linux 6.12 it has no pidfds, SIGIO or leases, and musl cannot signal another thread",
        "Before Linux 6.12 a signal between its processes seems to come from mcp-init",
        "If mcp-run and mcp-init are killed at the same moment, the server's children can live on",
    ],
    alternatives: None,
    find: find_landlock,
};

pub static HOST_PROCESS: Kind = Kind {
    name: "host-process",
    abilities: Abilities::CHILD_PROCESS,
    differences: &["Nothing confines it"],
    alternatives: None,
    find: |_| Ok(Box::new(Direct(&HOST_PROCESS))),
};

fn find_landlock(inputs: &PlanInputs) -> Result<Box<dyn Runtime>> {
    let level = native::landlock_level().min(inputs.highest_landlock_level);
    ensure!(
        level >= TCP,
        "it needs Landlock level {TCP} (Linux 6.7), and this kernel gives {level}"
    );
    Ok(Box::new(Direct(&LANDLOCK)))
}

struct Direct(&'static Kind);

impl Runtime for Direct {
    fn kind(&self) -> &'static Kind {
        self.0
    }

    fn argv(&self, plan: &Plan) -> Result<Argv> {
        let mut argv = Argv::new(plan.inputs.init);
        argv.add(["--control-fd", &FIRST_HANDED.to_string()]);
        Ok(argv)
    }

    fn launch(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        plan.write_files()?;
        let command = instance::bare_command(&self.argv(plan)?.0);
        let mut instance = Instance::start_child(plan, startup, command, Vec::new())?;
        instance.init = Some(instance.runtime_pid());
        Ok(instance)
    }
}
