//! The arguments of `podman run` and `docker run`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::engine::{self, Brand, EngineClient, LABEL};
use super::interface::Argv;
use crate::enforce::sandbox::channel::mux::DETACH_KEYS;
use crate::enforce::sandbox::plan::{CONTROL_SOCKET, HOST_NAME, INIT, PROXY_SOCKET, Plan};
use crate::enforce::sandbox::view::Exposure;
use crate::os::processes;

/// The control group controllers that an engine can use here.
#[derive(Clone, Copy)]
pub struct Controllers {
    pub any: bool,
    pub cpu: bool,
}

impl Controllers {
    pub const ALL: Self = Self { any: true, cpu: true };
}

/// Engines slow down with each mount, and take them all in one argv.
const MOST_BINDS: usize = 2500;

pub fn argv(engine: &EngineClient, controllers: Controllers, plan: &Plan) -> Result<Argv> {
    let mut words = Argv::new(&engine.program);
    let (entry, run) = (&plan.inputs.spec.entry, plan.inputs.run);
    words.add(["run", "--rm", "-i", "--pull=never", "--log-driver=none", "--read-only"]);
    words.add(["--cap-drop=ALL", "--security-opt=no-new-privileges", "--network=none"]);
    words.add(["--ipc=private", "--no-healthcheck", "--sig-proxy=false", "--init=false"]);
    words.add([
        format!("--hostname={HOST_NAME}"),
        format!("--user={}:{}", plan.account.ids.0, plan.account.ids.1),
        format!("--name={}", engine::container_name(entry.name.as_str(), &run.session)),
        format!("--label={LABEL}.server={}", entry.name),
        format!("--label={LABEL}.session={}", run.session),
        format!("--label={LABEL}.owner={}", run.owner),
    ]);
    if engine.brand == Brand::Podman {
        words.add(["--http-proxy=false", "--read-only-tmpfs=false", "--image-volume=ignore"]);
        // Before 4.0, `podman rm` cannot be told to kill at once, and waits for this long.
        words.add(["--systemd=false", "--no-hosts", "--stop-timeout=0"]);
        // Podman's `mounts.conf` can copy the host's subscription keys there, unless it is a mount.
        words.add(["--tmpfs=/run/secrets:ro,size=4k"]);
        words.add(engine.is_in_vm.then(|| format!("--detach-keys={}", DETACH_KEYS.join(","))));
    }
    words.add([format!("--userns={}", user_mapping(plan))]);
    // Under SELinux a labelled container can neither read unlabelled mounts nor reach our sockets.
    words.add((!entry.relabel).then_some("--security-opt=label=disable"));
    // `mcp-init` listens on low ports, and `mcp-run` has no power over an engine's namespaces.
    words.add(["--sysctl=net.ipv4.ip_unprivileged_port_start=0"]);
    add_limits(engine, plan, controllers, &mut words);
    add_mounts(engine, plan, &mut words)?;
    let image = engine::image_of(entry).context("it has no image")?;
    words.add([format!("--entrypoint={INIT}"), image.to_string()]);
    words.add(if engine.is_in_vm { &["--stdio"][..] } else { &["--control", CONTROL_SOCKET] });
    Ok(words)
}

/// The value of `--userns`. It is always given: a default remapping would make mounts unreadable.
fn user_mapping(plan: &Plan) -> String {
    match plan.account.ids {
        _ if !plan.account.has_own_user_namespace => "host".to_owned(),
        user if user == plan.inputs.person => "keep-id".to_owned(),
        (uid, gid) => format!("keep-id:uid={uid},gid={gid}"),
    }
}

fn add_limits(engine: &EngineClient, plan: &Plan, controllers: Controllers, words: &mut Argv) {
    let limits = plan.limits;
    let (memory, tmp) = (limits.memory.bytes(), limits.tmp.bytes());
    words.add([format!("--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size={tmp}")]);
    words.add([match engine.brand {
        // From 4.7 on, podman's own `/dev/shm` is read-only under `--read-only-tmpfs=false`.
        Brand::Podman => format!("--tmpfs=/dev/shm:rw,noexec,nosuid,nodev,mode=1777,size={tmp}"),
        Brand::Docker => format!("--shm-size={tmp}"),
    }]);
    if controllers.any {
        words.add([format!("--memory={memory}"), format!("--memory-swap={memory}")]);
        words.add([format!("--pids-limit={}", limits.pids)]);
        // Docker refuses more processors than there are.
        let cpus = limits.cpus.unwrap_or_else(processes::processors);
        words.add(controllers.cpu.then(|| format!("--cpus={cpus}")));
    }
}

fn add_mounts(engine: &EngineClient, plan: &Plan, words: &mut Argv) -> Result<()> {
    let (run, relabel) = (plan.inputs.run, plan.inputs.spec.entry.relabel);
    ensure!(
        plan.binds.len() <= MOST_BINDS,
        "protecting what is in its mounts takes {} bind mounts, and the limit for an engine is \
         {MOST_BINDS}; mount fewer repositories",
        plan.binds.len()
    );
    let mut mount = |source: &Path, target: &Path, is_writable: bool| {
        let (source, target) = (source.display().to_string(), target.display().to_string());
        if relabel {
            // Only this older form can ask Docker for a label, and it has no quoting.
            let has_colon = source.contains(':') || target.contains(':');
            ensure!(!has_colon, "with `relabel`, an engine cannot mount {source}: it has a colon");
            let access = if is_writable { "rw" } else { "ro" };
            words.add([format!("--volume={source}:{target}:{access},z")]);
        } else {
            let (source, target) = (field("source", &source), field("target", &target));
            let access = if is_writable { "" } else { ",readonly" };
            words.add([format!("--mount=type=bind,{source},{target}{access}")]);
        }
        Ok(())
    };
    if engine.is_in_vm {
        mount(&run.init(), Path::new(INIT), false)?;
    } else {
        mount(plan.inputs.init, Path::new(INIT), false)?;
        mount(&run.control_socket(), Path::new(CONTROL_SOCKET), false)?;
        if plan.routes.reach_proxy() {
            mount(&run.proxy_socket(), Path::new(PROXY_SOCKET), false)?;
        }
    }
    mount(&plan.home_on_host, &plan.home, true)?;
    for (target, _) in &plan.files {
        mount(&plan.file_on_host(target), target, false)?;
    }
    for bind in &plan.binds {
        mount(&plan.source_of(bind), &bind.target, bind.exposure == Exposure::Write)?;
    }
    Ok(())
}

/// Quotes one field of `--mount`, whose value is a line of CSV.
fn field(key: &str, value: &str) -> String {
    if value.contains([',', '"', '\n', '\r']) {
        format!("\"{key}={}\"", value.replace('"', "\"\""))
    } else {
        format!("{key}={value}")
    }
}
