//! Real servers, and names with addresses. These need a network namespace, since the everything
//! server listens on every interface.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, unshare};
use serde_json::json;

use crate::support::{Client, Run, World, eventually, is_root, need, need_rig, rig, text_of};

const EVERYTHING: &str =
    "remote-peers/node_modules/@modelcontextprotocol/server-everything/dist/index.js";
const PORT: u16 = 3001;

/// Runs `test` where there is no interface but loopback. Its children inherit that.
fn on_loopback_only(test: impl FnOnce() + Send) {
    if !need(is_root(), "root") {
        return;
    }
    std::thread::scope(|scope| {
        scope.spawn(|| {
            unshare(CloneFlags::CLONE_NEWNET).unwrap();
            Command::new("ip").args(["link", "set", "lo", "up"]).run().ok();
            test();
        });
    });
}

struct Listening(Child);

impl Listening {
    fn start(command: &mut Command) -> Self {
        command.env("PORT", PORT.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
        let server = Self(command.spawn().unwrap());
        eventually("the server listens", || TcpStream::connect(("127.0.0.1", PORT)).is_ok());
        server
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Adds the server, and gives a client of each era.
fn clients_of(world: &World, path: &str) -> [Client; 2] {
    let url = format!("http://localhost:{PORT}{path}");
    world.run(&["mcp-trust", "add", "real", "--url", &url, "--yes", "--read", "*"]).ok();
    let mut modern = Client::spawn(world.command(&["mcp-session", "real"]));
    modern.discover();
    [world.session(&["real"]), modern]
}

fn everything_works_and_survives_a_restart(transport: &str, path: &str) {
    let start = || Listening::start(Command::new("node").arg(rig(EVERYTHING)).arg(transport));
    let (server, world) = (start(), World::new());
    let mut clients = clients_of(&world, path);
    for client in &mut clients {
        assert_eq!(text_of(&client.call("echo", json!({"message": "é"}))), "Echo: é");
        let slow = json!({
            "name": "trigger-long-running-operation",
            "arguments": {"duration": 0.2, "steps": 2},
            "_meta": {"progressToken": "p"},
        });
        client.result("tools/call", slow);
        assert_eq!(
            client.wait_for_method("notifications/progress")["params"]["progressToken"],
            "p"
        );
        assert!(
            client.result("prompts/get", json!({"name": "simple-prompt"}))["messages"].is_array()
        );
        let uri = client.result("resources/list", json!({}))["resources"][0]["uri"].take();
        assert!(client.result("resources/read", json!({"uri": uri}))["contents"].is_array());
    }
    drop(server);
    let _server = start();
    for client in &mut clients {
        assert_eq!(text_of(&client.call("echo", json!({"message": "again"}))), "Echo: again");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn the_everything_server_works_over_streamable_http() {
    if need_rig(EVERYTHING) {
        on_loopback_only(|| everything_works_and_survives_a_restart("streamableHttp", "/mcp"));
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn the_everything_server_works_over_the_2024_transport() {
    if need_rig(EVERYTHING) {
        on_loopback_only(|| everything_works_and_survives_a_restart("sse", "/sse"));
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_python_sdk_server_works_over_2026_07_28() {
    if !need_rig("python-sdk/bin/python") {
        return;
    }
    on_loopback_only(|| {
        let mut python = Command::new(rig("python-sdk/bin/python"));
        let _server = Listening::start(python.args(["-c", include_str!("python_server.py")]));
        let world = World::new();
        for mut client in clients_of(&world, "/mcp") {
            let result = client.call("headers", json!({"harbour": "Tromsø"}));
            assert_eq!(text_of(&result), "2026-07-28 =?base64?VHJvbXPDuA==?=");
        }
    });
}

#[test]
#[ignore = "needs scripts/test"]
fn a_name_with_a_private_address_needs_private_network() {
    on_loopback_only(|| {
        let world = World::new();
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        let hosts = world.write("hosts", "10.9.0.1 wiki.corp.test\n");
        let setup = "mount --make-rprivate / && mount --bind \"$0\" /etc/hosts && \
                     ip address add 10.9.0.1/32 dev lo";
        Command::new("sh").args(["-c", setup]).arg(hosts).run().ok();
        let listener = std::net::TcpListener::bind("10.9.0.1:443").unwrap();
        listener.set_nonblocking(true).unwrap();
        world.set_config(
            "[[server]]\nname = \"wiki\"\nurl = \"https://wiki.corp.test/mcp\"\nstart_timeout = 2",
        );
        let ping = || {
            let opening = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize"}).to_string();
            world.command(&["mcp-http", "wiki"]).env("no_proxy", "*").run_with(opening).ok()
        };
        ping().prints("a private address").prints("private_network");
        assert!(listener.accept().is_err());
        world.add_config("private_network = true");
        ping();
        assert!(listener.accept().is_ok());
    });
}
