//! What no runtime lets a server do. Each attempt is shown to work without the sandbox.

use std::net::TcpListener;
use std::os::unix::net::{UnixDatagram, UnixListener};

use serde_json::json;

use super::harness::{Probe, Runtime, Stage, text};
use crate::support::{Run, assert_has, command_path, example_path, is_root};

pub fn a_canary_in_the_home_cannot_be_read_even_at_start_up(stage: &Stage) {
    let canary = text(&stage.world.write(stage.world.home.join("canary"), "tweet"));
    let at_start_up = json!(["read", canary]).to_string();
    let mut probe = stage.start(&format!("args = [{at_start_up:?}]"));
    let errno = probe.next_answer().unwrap_err();
    assert!(stage.refusal("ENOENT EACCES").split(' ').any(|it| it == errno), "{errno}");
    probe.0.wait_for_stderr(&format!("probe: confined by {}", stage.runtime.name()));
    assert_eq!(probe.0.close(), Some(0));

    stage.world.program(example_path("sandbox-probe")).arg(at_start_up).run().prints("tweet");
}

pub fn the_hosts_environment_and_descriptors_are_absent(stage: &Stage) {
    stage.add("probe", "env = { PROBE_GIVEN = \"${workspace}/x\" }");
    let start = |words: &[&str]| {
        let mut shell = stage.world.program("sh");
        shell.args(["-c", "exec \"$@\" 7</dev/null", "-"]).args(words).env("PROBE_HOST", "private");
        Probe::of(shell)
    };
    let mut control = start(&[&text(&example_path("sandbox-probe"))]);
    assert_has(&control.can(&["environments"]), "PROBE_HOST=private");
    assert_has(&control.can(&["descriptors"]), ", 7");

    let mut probe = start(&[&text(&command_path("mcp-run")), "probe"]);
    let seen = probe.can(&["environments"]);
    assert!(seen.split(' ').all(|it| it == format!("PROBE_GIVEN={}", stage.path("x"))), "{seen}");
    assert_eq!(probe.can(&["descriptors"]), "[0, 1, 2]");
    assert_eq!(probe.can(&["env", "TZ"]), "UTC");
}

pub fn nothing_outside_can_be_reached_or_changed(stage: &Stage) {
    let outside = text(&stage.world.write("outside", ""));
    let readable = text(&stage.world.write("docs/readable", ""));
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let (stream, datagram) = (stage.path("stream"), stage.path("datagram"));
    let _sockets = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    let (mut control, bystander) = (stage.unconfined(), stage.unconfined());
    let (address, pid) = (tcp.local_addr().unwrap().to_string(), bystander.0.pid().to_string());

    let mut probe = stage.start("mounts = [\"docs\"]");
    let (unseen, no_socket) = (stage.either("ENOENT", "EACCES"), stage.either("ENOENT", "EPERM"));
    // The broker answers before the mount does, when root is the person.
    let (unchanged, no_process) =
        (stage.either("EROFS EPERM", "EPERM"), stage.either("ESRCH", "EPERM"));
    let attempts: [(&[&str], &str); 15] = [
        (&["read", &outside], unseen),
        (&["write", &stage.path("stray")], stage.either("EROFS", "EACCES")),
        (&["chmod", &outside, "600"], stage.either("ENOENT", "EPERM")),
        (&["chmod", &readable, "644"], unchanged),
        (&["fchmod", &readable, "644"], unchanged),
        (&["chown", &readable], unchanged),
        (&["backdate", &readable], unchanged),
        (&["setxattr", &readable], stage.either("EROFS", "EOPNOTSUPP")),
        (&["tcp", &address], stage.refusal("ECONNREFUSED")),
        (&["unix", &stream], no_socket),
        (&["datagram-pair", &datagram], no_socket),
        (&["signal", &pid, "0"], no_process),
        (&["renice", &pid], no_process),
        (&["limit", &pid], no_process),
        (&["read", &format!("/proc/{pid}/cmdline")], unseen),
    ];
    for (attempt, errnos) in attempts {
        // An engine makes the folders above a mount in the container's own `/tmp`.
        let is_its_own = attempt[0] == "write" && stage.runtime.is_engine();
        let needs_linux = attempt[0] == "limit" || attempt[1].starts_with("/proc");
        if !(is_its_own || needs_linux && stage.runtime == Runtime::Seatbelt) {
            probe.cannot_unlike(&mut control, attempt, errnos);
        }
    }
    probe.can(&["stream-pair"]);
    if stage.runtime != Runtime::Seatbelt {
        probe.can(&["limit", "0"]);
    }
}

pub fn no_privilege_is_held_or_can_be_gained(stage: &Stage) {
    let mut probe = stage.start("");
    let status = probe.can(&["read", "/proc/self/status"]);
    // Without a namespace, only root can empty its bounding set. `NoNewPrivs` makes it moot.
    let has_bounding_set = stage.runtime == Runtime::Landlock && !is_root();
    for set in ["Inh", "Prm", "Eff", "Amb"].into_iter().chain((!has_bounding_set).then_some("Bnd"))
    {
        assert_has(&status, &format!("Cap{set}:\t0000000000000000"));
    }
    assert_has(&status, "NoNewPrivs:\t1");
    assert_has(&status, "Seccomp:\t2");
    assert!(stage.runtime == Runtime::Landlock || probe.can(&["uid"]) != "0");

    // The lifeline cannot be cut or taken over.
    let init = probe.can(&["parent"]);
    let mut control = stage.unconfined();
    probe.cannot(&["trace", &init], "EPERM");
    control.can(&["trace-child"]);
    for part in ["environ", "maps"] {
        probe.cannot(&["read", &format!("/proc/{init}/{part}")], "EACCES");
        control.can(&["read", &format!("/proc/{}/{part}", std::process::id())]);
    }
    let _ = probe.tries(&["signal", &init, "9"]);
    // Only a local engine has the lifeline in the file system. Nothing listens on it any more.
    if stage.runtime.is_engine() && !stage.world.has_engine_in_vm() {
        assert_has(&probe.can(&["list", "/.mcp-confine"]), "control");
        probe.cannot(&["unix", "/.mcp-confine/control"], "ECONNREFUSED EACCES");
    }

    let vsock = libc::AF_VSOCK.to_string();
    let calls: [(&[&str], &str); 3] = [
        (&["io-uring"], "ENOSYS"),
        (&["keyring"], "EPERM"),
        (&["socket", &vsock, "1"], stage.either("EAFNOSUPPORT", "EPERM")),
    ];
    for (call, errno) in calls {
        // A kernel may lack these, and then their refusal shows nothing.
        match control.tries(call) {
            Ok(_) => probe.cannot(call, errno),
            Err(missing) => eprintln!("{call:?} is not probed: unconfined it gives {missing}"),
        }
    }
    probe.cannot_unlike(&mut control, &["user-namespace"], "EPERM");
}

pub fn the_home_is_private_writable_and_kept(stage: &Stage) {
    let keys = "env = { KEPT = \"${home}/.cache/kiln/kept\" }";
    let mut probe = stage.start(keys);
    let (home, tmp) = (probe.can(&["env", "HOME"]), probe.can(&["env", "TMPDIR"]));
    probe.can(&["mkdir", &format!("{home}/.cache/kiln")]);
    probe.can(&["mkdir", &format!("{home}/.local/share/kiln")]);
    probe.can(&["write", &format!("{tmp}/scratch")]);
    let kept = probe.can(&["env", "KEPT"]);
    probe.can(&["write", &kept]);
    drop(probe);

    let mut again = Probe::of(stage.world.command(&["mcp-run", "probe"]));
    assert_eq!(again.can(&["read", &kept]), "written");
    let tmp = again.can(&["env", "TMPDIR"]);
    assert!(!again.can(&["list", &tmp]).contains("scratch"));

    stage.add("other", keys);
    stage.world.write("elsewhere/file", "");
    stage.world.write("theirs.toml", stage.world.read(&stage.world.config));
    let others: [&[&str]; 3] =
        [&["other"], &["probe", "--workspace", "elsewhere"], &["probe", "--config", "theirs.toml"]];
    for words in others.map(|words| [&["mcp-run"], words].concat()) {
        Probe::of(stage.world.command(&words))
            .cannot(&["read", &kept], stage.either("ENOENT", "EACCES"));
    }
}

pub fn prove_finds_nothing_and_names_the_documented_differences(stage: &Stage) {
    let inside = text(&stage.world.write("docs/.env", "KEY=never-printed"));
    let outside = text(&stage.world.write("private", "never-printed"));
    stage.world.write("out/file", "");
    stage.add("probe", "mounts = [\"docs\", \"out:write\"]");
    let ran = stage.world.run(&["mcp-prove", "probe", "--path", &outside]).ok();
    assert!(!ran.stdout.contains("never-printed"));
    let evidence = ran.json();
    assert_eq!(evidence["runtime"], stage.runtime.name());
    assert_eq!(evidence["secret_files"]["paths"], json!([inside]));

    let attempts = evidence["attempts"].as_array().unwrap();
    let with = |verdict: &str| attempts.iter().filter(|it| it["verdict"] == verdict).count();
    assert!(with("refused") >= 15 && with("granted") == 4 && with("unusable") == 0, "{evidence:#}");
    assert!(attempts.iter().all(|it| it["verdict"] != "refused" || it["control"] == "ok"));
    assert_eq!(stage.world.workspace.join("out").read_dir().unwrap().count(), 1);

    let table =
        include_str!("../../../docs/sandboxes.md").split("## Known differences").nth(1).unwrap();
    let rows = table.lines().take_while(|line| !line.starts_with('#')).filter_map(|row| {
        let (runtimes, difference) =
            row.strip_prefix("| ")?.strip_suffix(" |")?.split_once(" | ")?;
        runtimes.contains(&stage.runtime.name()).then(|| difference.replace('`', ""))
    });
    assert_eq!(evidence["differences"], json!(rows.collect::<Vec<_>>()));
}
