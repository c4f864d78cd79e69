//! What the broker does for the Landlock runtime: its sockets, and signals where there are no scopes.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::harness::{Probe, Runtime, Stage, kernel, text};
use crate::egress::site::{Site, Wire};
use crate::support::{Run, assert_has, command_path, example_path, need, need_program};

pub fn signals_reach_its_own_processes_and_no_others(stage: &Stage) {
    let mut bystander = stage.world.program(example_path("sandbox-probe"));
    bystander.process_group(0);
    let bystander = Probe::of(bystander);
    let (pid, group) = (bystander.0.pid().to_string(), format!("-{}", bystander.0.pid()));
    let (mut probe, mut control) = (stage.start(""), stage.unconfined());
    let attempts: [(&[&str], &str); 7] = [
        (&["signal", &pid, "0"], "EPERM"),
        (&["signal", &group, "0"], "EPERM ESRCH"),
        (&["signal-by", "tkill", &pid], "EPERM"),
        (&["signal-by", "tgkill", &pid], "EPERM"),
        (&["signal-by", "sigqueue", &pid], "EPERM"),
        (&["signal-by", "pidfd", &pid], "EPERM ENOSYS"),
        (&["signal-by", "sigio", &pid], "EPERM"),
    ];
    // With scopes, the kernel lets a descriptor have any owner and then holds the signal back.
    let has_scopes = stage.world.landlock_level().is_none() && kernel() >= (6, 12);
    for (attempt, errnos) in &attempts[..attempts.len() - usize::from(has_scopes)] {
        probe.cannot_unlike(&mut control, attempt, errnos);
    }
    let (own, init) = (probe.can(&["pid"]), probe.can(&["parent"]));
    probe.cannot_unlike(&mut control, &["signal", &init, "0"], "EPERM");
    for how in ["tkill", "tgkill", "sigqueue"] {
        probe.can(&["signal-by", how, &own]);
    }

    if !has_scopes {
        probe.cannot_unlike(&mut control, &["signal-by", "async", &own], "EPERM");
        let status = probe.can(&["read", "/proc/self/status"]);
        assert_has(&status, &format!("NSsid:\t{own}\n"));
    }

    // A child, an orphan, a group, and the server itself from below.
    let script = "sleep 90 & kill $!; wait $!; echo $?
                  kill $(sh -c 'sleep 90 >&- 2>&- & echo $!') && echo orphan
                  set -m; sleep 90 & kill -9 -- -$!; wait $!; echo $?
                  kill -0 $PPID && echo parent";
    let printed = probe.can(&["run", "bash", "-c", &format!("{{ {script}; }} 2>/dev/null")]);
    assert_eq!(printed, "143\norphan\n137\nparent\n");
}

pub fn no_abstract_socket_of_the_host_is_reached(stage: &Stage) {
    let name = stage.unique_name();
    let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
    let (mut probe, mut control) =
        (stage.start("network = [\"api.tides.test\"]"), stage.unconfined());
    probe.cannot_unlike(&mut control, &["abstract", "unix", &name], "EPERM");
    // What it gets in place of an IP socket is a Unix one, which must be no better for this.
    probe.cannot(&["abstract", "tcp", &name], "EAFNOSUPPORT");
    probe.cannot(&["abstract", "pair", &name], "EPERM");
}

pub fn an_address_that_changes_during_connect_reaches_only_listed_ports(stage: &Stage) {
    let listed = Site::raw("127.0.0.1:0", |stream| _ = Wire::new(stream).send("hello\n"));
    let unlisted = TcpListener::bind("127.0.0.1:0").unwrap();
    unlisted.set_nonblocking(true).unwrap();
    let ports = [listed.port, unlisted.local_addr().unwrap().port()].map(|it| it.to_string());
    let attempt = ["connect-to-either", &ports[0], &ports[1]];

    stage.start(&format!("network = [\"localhost:{}\"]", listed.port)).can(&attempt);
    assert!(unlisted.accept().is_err());
    stage.unconfined().can(&[attempt[0], attempt[2], attempt[2]]);
    assert!(unlisted.accept().is_ok());
}

#[test]
fn no_signal_interrupts_a_thread_that_answers_the_servers_calls() {
    Runtime::Landlock.test(|stage| {
        let mut probe = stage.start("network = [\"api.tides.test\"]");
        // Both threads have run once this is answered.
        probe.can(&["socket", "2", "1"]);
        let init = stage.init("probe", probe.0.pid());
        let takes_sigchld = |thread: std::fs::DirEntry| {
            let status = stage.world.read(thread.path().join("status"));
            let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
            u64::from_str_radix(mask, 16).unwrap() & 1 << (libc::SIGCHLD - 1) == 0
        };
        let threads = std::fs::read_dir(format!("/proc/{init}/task")).unwrap().flatten();
        assert_eq!(threads.map(takes_sigchld).collect::<Vec<_>>(), [true, false, false]);
    });
}

#[test]
fn a_client_sees_the_names_and_options_of_a_tcp_socket() {
    const CLIENT: &str = r#"
import socket, sys
for family, host in [(socket.AF_INET, "localhost"), (socket.AF_INET6, "::1"), (socket.AF_INET6, "::ffff:127.0.0.1")]:
    with socket.socket(family) as it:
        it.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        it.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        it.connect((host, int(sys.argv[1])))
        print(it.getpeername()[0], it.getsockname()[1] > 0, it.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY), it.recv(2))
# Sockets that are closed unused leave nothing behind.
for _ in range(1500):
    socket.socket().close()
"#;
    Runtime::Landlock.test(|stage| {
        if !need_program("/usr/bin/python3") {
            return;
        }
        let site = Site::raw("127.0.0.1:0", |stream| _ = Wire::new(stream).send("hi"));
        let port = site.port.to_string();
        stage.add("probe", &format!("network = [\"localhost:{port}\"]"));
        let ran = stage.world.run(&[
            "mcp-run",
            "probe",
            "--exec",
            "/usr/bin/python3",
            "-c",
            CLIENT,
            &port,
        ]);
        let expected =
            ["127.0.0.1", "::1", "::ffff:127.0.0.1"].map(|it| format!("{it} True 1 b'hi'\n"));
        assert_eq!(ran.ok().stdout, expected.concat());
    });
}

/// A command under a filter that has a listener already, as every process is in WSL's mirrored mode.
fn intercepted(stage: &Stage, [name, argument]: [&str; 2]) -> Command {
    let mut command = stage.world.program(example_path("sandbox-probe"));
    command.arg(json!(["intercept", text(&command_path(name)), argument]).to_string());
    command
}

#[test]
fn under_another_listener_what_needs_the_broker_is_refused_by_name() {
    Runtime::Landlock.test(|stage| {
        stage.world.write("out/file", "");
        stage.add("online", "network = [\"api.tides.test\"]");
        stage.add("writer", "mounts = [\"out:write\"]");
        stage.add("plain", "");
        let refused = |mut command: Command, what| {
            command.run().exits(125).says(what).says("networkingMode=nat");
        };
        let mut without_scopes = intercepted(stage, ["mcp-run", "plain"]);
        without_scopes.env("MCP_CONFINE_LANDLOCK_LEVEL", "5");
        refused(without_scopes, "cannot keep signals inside");
        if !need(kernel() >= (6, 12), "Linux 6.12") {
            return;
        }
        refused(intercepted(stage, ["mcp-run", "online"]), "cannot give a server `network`");
        refused(intercepted(stage, ["mcp-run", "writer"]), "creating settings such as .mcp.json");

        let mut probe = Probe::of(intercepted(stage, ["mcp-run", "plain"]));
        probe.cannot_unlike(&mut stage.unconfined(), &["socket", "2", "1"], "EPERM");
        probe.0.wait_for_stderr("it cannot change the mode or times of a file");
    });
}

#[test]
fn under_another_listener_bwrap_still_serves_a_network() {
    Runtime::Bwrap.test(|stage| {
        let site = Site::raw("127.0.0.1:0", |stream| _ = Wire::new(stream).send("hello"));
        let address = format!("localhost:{}", site.port);
        stage.add("probe", &format!("network = [{address:?}]\non_unlisted = \"ask\""));
        let mut probe = Probe::of(intercepted(stage, ["mcp-run", "probe"]));
        assert_has(&probe.can(&["exchange", &address, "", "0"]), "hello");
        probe.0.wait_for_stderr("neither asked about nor logged");

        // Asking the machine's own engines is no part of this.
        let bin = stage.world.root.join("bin");
        for engine in ["podman", "docker"] {
            stage.world.write_script(bin.join(engine), "exit 1");
        }
        let mut doctor = intercepted(stage, ["mcp-trust", "doctor"]);
        let findings = doctor.env("PATH", format!("{}:/usr/bin:/bin", bin.display())).run().json();
        let bwrap = findings.as_array().unwrap().iter().find(|it| it["check"] == "bwrap");
        assert_has(&bwrap.unwrap().to_string(), "in a writable mount, since another program");
    });
}
