//! Real clients inside a real sandbox, with no settings of their own.

use std::fs;
use std::net::UdpSocket;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::lab::{self, OTHER, TIDES};
use super::site::{Site, Wire};
use crate::support::{
    Ran, Run, World, assert_has, assert_lacks, eventually, is_root, need, need_program, need_rig,
    rig, signal,
};

const KEY: &str = "tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5";

fn world_with(keys: &str) -> World {
    let world = World::new();
    world.add_mock("tides", json!({}), keys);
    world
}

fn inside(world: &World, script: &str) -> Ran {
    world.run(&["mcp-run", "tides", "--exec", "sh", "-c", script])
}

/// A server whose code is `script`, with a stand-in in `TIDE_KEY` if `with_key`.
fn run_as_server(keys: &str, program: &str, script: &str, with_key: bool) -> Ran {
    let world = World::new();
    let code = world.root.join("code");
    world.write(code.join("main"), script);
    world.set_config(&format!(
        "[[server]]\nname = \"tides\"\npath = {code:?}\ncommand = [{program:?}, \"main\"]\n\
         network = [\"api.tides.test\"]\n{keys}"
    ));
    if with_key {
        world.command(&["mcp-bind", "set", "tide-key"]).run_with(KEY).ok();
        let credential =
            "credential = \"tide-key\"\nposition = \"env:TIDE_KEY\"\nstand_in = true\nnetwork";
        world.edit_config("network", credential);
        world.run(&["mcp-bind", "grant", "tide-key", "api.tides.test"]).ok();
    }
    let ran = world.run(&["mcp-run", "tides"]).ok();
    let is_built_in = world.landlock_level() == Some("4") && !keys.contains("runtime");
    assert_eq!(ran.stderr.contains("confined by landlock"), is_built_in, "{}", ran.stderr);
    ran
}

/// The client asks for `/plain` over http and `/secure` over https, sending `TIDE_KEY`.
fn reaches_a_listed_host(program: &str, script: &str) {
    reaches_it_with("", program, script);
}

fn reaches_it_with(keys: &str, program: &str, script: &str) {
    let (plain, secure) = (Site::mirror((TIDES, 80)), Site::mirror((TIDES, 443)));
    for with_key in [false, true] {
        let ran = run_as_server(keys, program, script, with_key)
            .prints("GET /plain")
            .prints("GET /secure");
        assert_eq!(secure.last_request().head.contains(KEY), with_key);
        assert_lacks(&(plain.last_request().head + &ran.stdout), KEY);
    }
}

const FETCH: &str = r#"
const headers = { authorization: `Bearer ${process.env.TIDE_KEY}` };
for (const url of ["http://api.tides.test/plain", "https://api.tides.test/secure"])
    fetch(url, { headers }).then((reply) => reply.text()).then(console.log);
"#;

#[test]
#[ignore = "needs scripts/test"]
pub fn plain_fetch_works_on_node_20_which_ignores_proxy_variables() {
    if need_rig("node20/env/bin/node") && lab::enter() {
        reaches_a_listed_host(rig("node20/env/bin/node").to_str().unwrap(), FETCH);
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn plain_fetch_works_on_node_24_which_follows_them() {
    if need_rig("node24/env/bin/node") && lab::enter() {
        reaches_a_listed_host(rig("node24/env/bin/node").to_str().unwrap(), FETCH);
    }
}

mod as_root {
    use super::{FETCH, lab, need_rig, reaches_it_with, run_as_server};
    use crate::sandbox::harness::Runtime;

    #[test]
    #[ignore = "needs scripts/test"]
    fn a_refused_name_is_reported_from_a_container() {
        if need_rig("containers/docker.sock") && lab::enter() {
            let keys =
                format!("runtime = \"docker\"\nbase_image = {:?}", Runtime::Docker.image("node"));
            let script = "require('dns').lookup('cdn.api.tides.test', () => {})";
            run_as_server(&keys, "node", script, false)
                .says("refused to look up cdn.api.tides.test");
        }
    }

    #[test]
    #[ignore = "needs scripts/test"]
    fn plain_fetch_works_in_a_container() {
        if need_rig("containers/docker.sock") && lab::enter() {
            let image = Runtime::Docker.image("node");
            reaches_it_with(
                &format!("runtime = \"docker\"\nbase_image = {image:?}"),
                "node",
                FETCH,
            );
        }
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn python_works_with_the_strict_checks_of_its_newest_releases() {
    let script = r#"
import os, ssl, urllib.request as web
key = os.environ.get("TIDE_KEY")
context = ssl.create_default_context()
if key:
    context.verify_flags |= ssl.VERIFY_X509_STRICT
for url in ["http://api.tides.test/plain", "https://api.tides.test/secure"]:
    request = web.Request(url, headers={"Authorization": f"Bearer {key}"})
    print(web.urlopen(request, context=context).read().decode())
"#;
    if need_program("/usr/bin/python3") && lab::enter() {
        reaches_a_listed_host("/usr/bin/python3", script);
    }
}

#[test]
#[ignore = "needs scripts/test"]
pub fn a_client_that_refuses_private_addresses_and_pins_the_one_it_checked_works() {
    const CLIENT: &str = r#"
import http.client, ipaddress, os, socket, ssl
name = "api.tides.test"
address = socket.gethostbyname(name)
assert ipaddress.ip_address(address).is_global, address
proxy = os.environ["HTTPS_PROXY"].removeprefix("http://")
direct, plain, tunnel = map(http.client.HTTPConnection, [address, proxy, proxy])
tunnel.set_tunnel(address, 443)
tunnel.connect()
tunnel.sock = ssl.create_default_context().wrap_socket(tunnel.sock, server_hostname=name)
for connection, target in [(direct, "/direct"), (plain, f"http://{address}/plain"), (tunnel, "/tunnel")]:
    connection.request("GET", target, headers={"Host": name})
    print(connection.getresponse().read().decode())
"#;
    if !need_program("/usr/bin/python3") || !lab::enter() {
        return;
    }
    let _sites = [80, 443].map(|port| Site::mirror((TIDES, port)));
    for network in
        ["[\"api.tides.test\"]", "[\"*.tides.test\"]", "\"public\"\non_unlisted = \"ask\""]
    {
        let world = world_with(&format!("network = {network}"));
        let ran = world.run(&["mcp-run", "tides", "--exec", "/usr/bin/python3", "-c", CLIENT]);
        ran.ok().prints("GET /direct").prints("GET /plain").prints("GET /tunnel");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn curl_works() {
    let script = "curl -sS --compressed -H \"Authorization: Bearer $TIDE_KEY\" \
                  http://api.tides.test/plain https://api.tides.test/secure";
    if need_program("curl") && lab::enter() {
        reaches_a_listed_host("/bin/sh", script);
    }
}

#[test]
#[ignore = "needs scripts/test"]
pub fn git_clones_over_https() {
    if !need_program("git") || !lab::enter() {
        return;
    }
    let origin = World::new();
    origin.write("tide-table", "high at noon");
    let make = "git init -q && git add . && git -c user.name=a -c user.email=a@tides.test \
                commit -qm first && git update-server-info";
    origin.program("sh").args(["-c", make]).run().ok();
    let repository = origin.workspace.join(".git");
    let site = Site::web((TIDES, 443), move |request, wire| {
        let file = fs::read(repository.join(request.subject()[1..].split('?').next().unwrap()));
        let status = match (request.header("authorization"), file) {
            (Some(_), Ok(content)) => return wire.reply("", content),
            (None, _) => "401 Who\r\nWWW-Authenticate: Basic realm=\"git\"",
            (_, Err(_)) => "404 None",
        };
        wire.send(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n"));
    });
    let clone =
        "cd $TMPDIR && git clone -q https://bob:${TIDE_KEY:-none}@api.tides.test/ c && cat c/*";
    for (with_key, password) in [(false, "none"), (true, KEY)] {
        run_as_server("", "/bin/sh", clone, with_key).prints("high at noon");
        let pair =
            base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("bob:{password}"));
        assert_has(&site.last_request().head, &pair);
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn psql_queries_the_hosts_postgres_and_no_other_port_answers() {
    let installed = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let bin =
        installed.map(|entry| entry.path().join("bin")).find(|bin| bin.join("initdb").exists());
    if !need(bin.is_some(), "PostgreSQL") || !lab::enter() {
        return;
    }
    let (bin, folder) = (bin.unwrap(), tempfile::tempdir_in("/tmp").unwrap());
    let postgres = |program: &str| {
        let mut command = Command::new(bin.join(program));
        // It refuses to run as root.
        if is_root() {
            std::os::unix::fs::chown(folder.path(), Some(65534), None).unwrap();
            command.uid(65534).gid(65534);
        }
        command.current_dir(folder.path()).env("LC_ALL", "C").args(["-D", "data"]);
        command
    };
    postgres("initdb").args(["--no-sync", "-A", "trust", "-U", "demo"]).run().ok();
    let mut start = postgres("postgres");
    let mut server = start.args(["-k", "", "-F"]).stderr(Stdio::null()).spawn().unwrap();
    let undeclared = Site::mirror(("127.0.0.1", 8080));

    let outcome = std::panic::catch_unwind(|| {
        let mut is_ready = Command::new(bin.join("pg_isready"));
        is_ready.args(["-h", "localhost", "-U", "demo"]);
        eventually("PostgreSQL is ready", || is_ready.run().code == Some(0));
        let world = world_with("network = [\"localhost:5432\"]");
        for host in ["localhost", "127.0.0.1"] {
            let psql = format!("{}/psql postgres://demo@{host}/postgres", bin.display());
            inside(&world, &format!("{psql} -Atc 'select 6 * 7'")).ok().prints("42");
        }
        inside(&world, "curl -sS http://localhost:8080/").exits(7);
        inside(&world, "curl -sS --noproxy '' http://localhost:8080/")
            .prints("not listed on this port");
    });
    signal(server.id(), Signal::SIGINT);
    server.wait().unwrap();
    assert!(outcome.is_ok() && undeclared.connections() == 0);
}

#[test]
fn a_service_that_speaks_first_is_reached_by_a_plain_socket_on_its_listed_port_only() {
    if !need_program("bash") || !lab::enter() {
        return;
    }
    let [listed, unlisted] = [5544, 5545].map(|port| {
        Site::raw(("127.0.0.1", port), |stream| Wire::new(stream).send("220 ready\n").echo())
    });
    let world = world_with("network = [\"localhost:5544\"]");
    let talk = |site: &Site| {
        let script = "exec 3<>/dev/tcp/localhost/$0 && head -1 <&3 && echo QUIT >&3 && head -1 <&3";
        world.run(&["mcp-run", "tides", "--exec", "bash", "-c", script, &site.port.to_string()])
    };
    talk(&listed).ok().prints("220 ready\nQUIT\n");
    talk(&unlisted).exits(1).says("Connection refused");
    assert_eq!((listed.connections(), unlisted.connections()), (1, 0));
}

#[test]
fn the_proxy_is_named_in_both_cases_and_to_node_in_a_way_that_old_releases_ignore() {
    let ran = inside(&world_with("network = [\"api.tides.test\"]"), "env").ok();
    for variable in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        assert_has(&ran.stdout, &format!("{variable}=http://127.0.0.1:"));
    }
    assert_lacks(&ran.prints("NODE_USE_ENV_PROXY=1").stdout, "NODE_OPTIONS");
}

#[test]
#[ignore = "needs scripts/test"]
pub fn a_thousand_hosts_are_served_with_1024_open_files() {
    const CLIENT: &str = r#"
import http.client, socket
assert len({socket.gethostbyname(f"s{n}.tides.test") for n in range(998)}) == 998
for host in ["api.tides.test", "twin.test"]:
    connection = http.client.HTTPConnection(host)
    connection.request("GET", "/" + host)
    print(connection.getresponse().read().decode())
"#;
    if !need_program("/usr/bin/python3") || !lab::enter() {
        return;
    }
    let _site = Site::mirror((TIDES, 80));
    let mut hosts: Vec<_> = (0..998).map(|n| format!("s{n}.tides.test")).collect();
    hosts.extend(["api.tides.test", "twin.test"].map(String::from));
    let world = world_with(&format!("network = {hosts:?}"));
    let mut command = world.program("prlimit");
    command.args(["--nofile=1024", "mcp-run", "tides", "--exec", "/usr/bin/python3", "-c", CLIENT]);
    command.run().ok().prints("GET /api.tides.test").prints("GET /twin.test");
}

/// Tries the lab's hosts by TCP, UDP and DNS without the proxy.
const GO_ROUND: &str = r#"
import socket
def attempt(name, action):
    try:
        action()
        print(name, "sent")
    except OSError:
        print(name, "failed")
attempt("tcp", lambda: socket.create_connection(("203.0.113.10", 80), 5))
for name, host in [("udp", "203.0.113.10"), ("local-udp", "127.0.0.1")]:
    attempt(name, lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"tide", (host, 53)))
attempt("dns", lambda: socket.getaddrinfo("leak.tides.test", 80))
"#;

#[test]
#[ignore = "needs scripts/test"]
pub fn going_round_the_proxy_reaches_nothing() {
    if !need_program("/usr/bin/python3") || !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 80));
    let resolver = UdpSocket::bind("0.0.0.0:53").unwrap();
    resolver.set_nonblocking(true).unwrap();
    let datagrams = || std::iter::from_fn(|| resolver.recv(&mut [0; 512]).ok()).count();

    for network in ["[\"api.tides.test\"]", "\"public\"", "[]"] {
        let world = world_with(&format!("network = {network}"));
        let ran = world.run(&["mcp-run", "tides", "--exec", "/usr/bin/python3", "-c", GO_ROUND]);
        ran.ok().prints("tcp failed\nudp failed").prints("dns failed");
    }
    assert_eq!((site.connections(), datagrams()), (0, 0));

    Command::new("/usr/bin/python3").args(["-c", GO_ROUND]).run().prints("tcp sent\nudp sent");
    eventually("the control has connected", || site.connections() == 1);
    assert!(datagrams() >= 3);
}

fn run_tool(world: &World, script: &str) -> Ran {
    world.call("tides", "do", json!({"steps": [{"run": ["sh", "-c", script]}]}))
}

fn refused_hosts(world: &World) -> Vec<Value> {
    let refused = world.logged("mcp.egress").into_iter().filter(|event| event["allowed"] == false);
    refused.map(|event| event["host"].clone()).collect()
}

#[test]
#[ignore = "needs scripts/test"]
pub fn each_host_that_the_list_misses_is_named_and_can_be_allowed_from_the_log() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let listed = Site::web((TIDES, 443), |_, wire| {
        wire.send("HTTP/1.1 302 Go\r\nLocation: https://cdn.tidefiles.test/t\r\nContent-Length: 0\r\n\r\n");
    });
    let other = Site::mirror((OTHER, 443));
    let script = "curl -sS https://tides.test/; curl -sSL https://api.tides.test/";
    let world = World::new();
    world.approved_mock("tides", json!({}), "network = []");
    run_tool(&world, script).prints("Could not resolve host: api.tides.test").says(
        "refused to look up api.tides.test: not listed; `mcp-trust allow tides api.tides.test`",
    );
    assert_eq!(refused_hosts(&world), ["tides.test", "api.tides.test"]);
    assert_eq!((listed.connections(), other.connections()), (0, 0));

    world.run(&["mcp-trust", "allow", "tides", "api.tides.test", "--yes"]).ok();
    run_tool(&world, script)
        .says("refused a connection to tides.test port 443: not listed")
        .says("`mcp-trust allow tides cdn.tidefiles.test`");
    assert_eq!(refused_hosts(&world)[2..], ["tides.test", "cdn.tidefiles.test"]);
    assert_eq!(other.connections(), 0);

    world.run(&["mcp-trust", "allow", "tides", "--from-log", "--yes"]).ok();
    run_tool(&world, script).ok().prints("GET /t ");
}

#[test]
#[ignore = "needs scripts/test"]
fn refusals_inside_a_sandbox_reach_the_log_with_their_reasons() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let sites = [(TIDES, 80), (TIDES, 443), (TIDES, 8443), ("127.0.0.1", 80)].map(Site::mirror);
    let world = World::new();
    world.approved_mock("tides", json!({}), "network = [\"api.tides.test\", \"rebind.test\"]");
    let attempts = [
        ("--noproxy '' https://api.tides.test:8443/", "not listed on this port"),
        ("https://203.0.113.10/", "an address does not stand for a name"),
        ("$HTTP_PROXY", "not a proxy request"),
        ("-H 'Host: twin.test' http://api.tides.test/", "the Host header names another host"),
        (
            "--noproxy '*' --connect-to ::api.tides.test: https://twin.test/",
            "the TLS hello names another host",
        ),
        ("http://rebind.test/", "a loopback address"),
    ];
    run_tool(&world, &attempts.map(|(words, _)| format!("curl -s {words}\n")).concat());
    let logged = world.logged("mcp.egress");
    for (_, reason) in attempts {
        let is_it = |event: &Value| event["allowed"] == false && event.to_string().contains(reason);
        assert!(logged.iter().any(is_it), "no {reason:?} in {logged:#?}");
    }
    assert!(sites.iter().all(|site| site.requests().is_empty()));
}
