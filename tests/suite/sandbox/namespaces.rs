//! What takes namespaces: covers inside mounts, a small root, and the network.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;

use super::harness::{Probe, Runtime, Stage, kernel, text};
use crate::support::{Run, assert_has, assert_lacks};

pub fn what_the_host_executes_stays_read_only_and_keys_are_hidden(stage: &Stage) {
    let world = &stage.world;
    #[rustfmt::skip]
    let protected = [
        ".github/mcp.json",
        ".git/config", ".git/hooks/pre-commit", ".git/modules/lib/one/config", ".mcp.json",
        ".vscode/tasks.json", "apps/web/.git/config", "tools/server/main.js", "bin/ask",
        "mcp.toml", "mcp.lock",
    ];
    let hidden = ["keys/token"];
    for file in protected.iter().chain(&hidden).chain(&[".git/modules/lib/one/HEAD", "docs/a/b"]) {
        world.write(file, "");
    }
    world.write("mcp.lock", r#"{"format": 1, "servers": {}}"#);
    world.set_config(
        "[mcp]\nconfirm = [\"bin/ask\"]\n[[credential]]\nname = \"k\"\nsource = \"file:keys/token\"\n\
         [[server]]\nname = \"local\"\npath = \"tools/server\"\ncommand = [\"node\", \"main.js\"]",
    );
    stage.add("probe", "mounts = [\".:write\", \"docs/a\"]");
    world.write("mcp.toml", world.read(&world.config));
    let mut probe = Probe::of(world.command(&["mcp-run", "probe", "--config", "mcp.toml"]));

    let mut control = stage.unconfined();
    let pinned = [
        ".git",
        ".git/hooks",
        ".git/config",
        "apps",
        "apps/web",
        "tools",
        "keys",
        "docs",
        "mcp.toml",
    ];
    for root in [text(&world.workspace), "/workspace".to_owned()] {
        let at = |path: &str| format!("{root}/{path}");
        for file in protected.iter().chain(&["docs/a/b"]) {
            probe.can(&["read", &at(file)]);
            probe.cannot(&["write", &at(file)], "EROFS");
            control.can(&["open", file]);
        }
        probe.cannot(&["write", &at(".git/hooks/post-commit")], "EROFS");
        control.can(&["write", ".git/hooks/post-commit"]);
        for how in ["read", "open"] {
            probe.cannot(&[how, &at(hidden[0])], "EACCES EROFS");
            control.can(&[how, hidden[0]]);
        }
        for name in pinned {
            probe.cannot(&["rename", &at(name), &at(&format!("{name}-old"))], "EBUSY");
        }
        probe.can(&["write", &at(".git/index")]);
        probe.can(&["write", &at("apps/web/page")]);
    }

    // The kernel drops the cover of a file that the host replaces.
    fs::rename(world.write("draft", "[core]"), stage.path(".git/config")).unwrap();
    assert_eq!(probe.0.wait(), Some(125));
    probe.0.wait_for_stderr(".git/config was replaced on the host");
    for name in pinned.iter().rev() {
        control.can(&["rename", name, &format!("{name}-old")]);
    }
}

pub fn the_sandbox_has_its_own_small_world(stage: &Stage) {
    stage.world.write("docs/page", "text");
    let socket = stage.path("docs/socket");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let mut probe = stage.start("mounts = [\"docs\"]\ntmp = \"2MiB\"");
    assert_eq!(probe.can(&["read", "/workspace/docs/page"]), "text");
    assert_eq!(probe.can(&["read", "docs/page"]), "text");
    for folder in ["/tmp", "/dev/shm"] {
        probe.can(&["fill", &format!("{folder}/small"), "1"]);
        probe.cannot(&["fill", &format!("{folder}/large"), "3"], "ENOSPC");
    }
    let mut control = stage.unconfined();
    control.can(&["fill", "large", "3"]);
    // These folders are the sandbox's own, so the control is the same write in its `/tmp`.
    probe.can(&["write", "/tmp/small"]);
    let volume = probe.can(&["list", "/"]).contains("volume").then_some("/volume");
    for folder in ["/", "/etc", "/dev", "/workspace", "/.mcp-confine"].into_iter().chain(volume) {
        probe.can(&["list", folder]);
        probe.cannot(&["write", &format!("{folder}/stray")], "EROFS EACCES");
    }
    probe.cannot(&["open", "/.mcp-confine/init"], "EROFS EACCES ETXTBSY");
    probe.can(&["write", "/dev/null"]);
    probe.can(&["write", "/dev/stderr"]);
    probe.can(&["listen", "127.0.0.1:0"]);
    probe.cannot_unlike(&mut control, &["read", &text(&stage.world.config)], "ENOENT");
    assert_eq!(probe.can(&["read", "/etc/passwd"]).lines().count(), 1);
    assert_eq!(probe.can(&["read", "/proc/net/route"]).lines().skip(1).count(), 0);
    if kernel() >= (7, 1) {
        probe.cannot_unlike(&mut control, &["unix", &socket], "EACCES");
    } else {
        probe.0.wait_for_stderr("ban on Unix sockets in mounts");
    }
}

pub fn only_the_listed_port_answers_and_a_key_stays_out_of_every_argv(stage: &Stage) {
    let [listed, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, other] = [&listed, &unlisted].map(|it| it.local_addr().unwrap().port());
    thread::spawn(move || {
        for mut stream in listed.incoming().flatten() {
            // It speaks first, and answers only once the client has closed its side.
            let mut heard = Vec::new();
            let _ = stream.write_all(b"hello ").and_then(|()| stream.read_to_end(&mut heard));
            let _ = stream.write_all(&heard);
        }
    });
    let (world, name, key) = (&stage.world, stage.unique_name(), "tide-demo-7Qx2Lm9v");
    world.write(world.home.join("key"), key);
    world.set_config("[[credential]]\nname = \"k\"\nsource = \"file:~/key\"");
    for host in ["localhost", "api.tides.test"] {
        world.add_config(&format!(
            "[[binding]]\nclass = \"k\"\nhost = {host:?}\npositions = [\"env:KEY\"]"
        ));
    }
    let network = format!("network = [\"localhost:{port}\", \"api.tides.test\"]");
    stage.add(&name, &format!("{network}\ncredential = \"k\"\nposition = \"env:KEY\""));
    let mut probe = Probe::of(world.command(&["mcp-run", &name]));

    let answer = probe.can(&["exchange", &format!("localhost:{port}"), "wave", "300000"]);
    assert!(
        answer == format!("hello {}", "wave".repeat(300_000)),
        "{} bytes came back",
        answer.len()
    );
    probe.cannot_unlike(
        &mut stage.unconfined(),
        &["tcp", &format!("127.0.0.1:{other}")],
        "ECONNREFUSED",
    );
    let proxy = probe.can(&["env", "HTTPS_PROXY"]).replace("http://", "");
    let request = format!("CONNECT localhost:{other} HTTP/1.1\r\n\r\n");
    assert_has(&probe.can(&["exchange", &proxy, &request, "1"]), " 403 ");
    probe.0.wait_for_stderr(&format!("refused a connection to localhost port {other}"));

    // The listed name's low ports are taken, and the server has paid nothing for that.
    let range = if stage.runtime.is_engine() { 127 } else { 29 };
    assert_has(&probe.can(&["read", "/etc/hosts"]), &format!("\n{range}.77.0.1 api.tides.test"));
    assert_has(&probe.can(&["read", "/proc/net/tcp"]), &format!("01004D{range:02X}:01BB"));
    assert_has(&probe.can(&["read", "/proc/self/status"]), "CapBnd:\t0000000000000000");
    assert_ne!(probe.can(&["uid"]), "0");
    let bundle = probe.can(&["env", "SSL_CERT_FILE"]);
    probe.can(&["read", &bundle]);

    assert_eq!(probe.can(&["env", "KEY"]), key);
    let init = stage.init(&name, probe.0.pid());
    for pid in stage.processes(&name, probe.0.pid()) {
        assert_lacks(&fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap(), key);
    }
    assert_lacks(&fs::read_to_string(format!("/proc/{init}/environ")).unwrap_or_default(), key);
    for container in stage.containers(&name) {
        let inspected = stage.runtime.engine(&["inspect", &container]).run().ok();
        assert_lacks(&inspected.stdout, key);
        let logs = stage.runtime.engine(&["logs", &container]).run();
        assert_lacks(&(logs.stdout + &logs.stderr), "wave");
        assert_eq!(inspected.json()[0]["HostConfig"]["LogConfig"]["Type"], "none");
    }
    assert_lacks(&world.run(&["mcp-run", "--print", &name]).ok().stdout, key);
    let in_its_place = ["mcp-run", &name, "--exec", "sh", "-c", "echo \"[$KEY]\""];
    world.run(&in_its_place).ok().prints("[]");
}

/// The proxy's events cross two pipes on their way to the log, and these would fill both.
#[test]
fn a_flood_of_refusals_does_not_silence_the_proxy() {
    Runtime::Bwrap.test(|stage| {
        let script = "for i in {1..1200}; do exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; \
                      printf 'CONNECT cdn.tidefiles.test:443 HTTP/1.1\\r\\n\\r\\n' >&3; \
                      read -r answer <&3; done; echo \"$i $answer\"";
        stage.world.approved_mock("tides", json!({}), "network = [\"api.tides.test\"]");
        let steps = json!({"steps": [{"run": ["bash", "-c", script]}]});
        stage.world.call("tides", "do", steps).ok().prints("1200 HTTP/1.1 403");
    });
}

#[test]
fn more_ports_than_open_files_are_refused_with_the_limit() {
    Runtime::Bwrap.test(|stage| {
        stage.add("probe", "network = [\"localhost:8000-8999\"]");
        let mut command = stage.world.program("prlimit");
        let ran = command.args(["--nofile=1024", "mcp-run", "probe"]).run();
        ran.exits(125).says("too many for the limit of 1024 open files");
    });
}
