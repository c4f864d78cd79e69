//! A running `mcp-egress`, and its events.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::site::{Message, Wire, connect};
use crate::support::{command_path, eventually};

pub struct Proxy {
    pub process: Child,
    pub ready: Value,
    events: Arc<Mutex<Vec<Value>>>,
}

impl Proxy {
    pub fn allowing(allow: Value) -> Self {
        Self::start(json!({"server": "tides", "allow": allow}), &[])
    }

    /// For a mock on a port of loopback.
    pub fn to_local(port: u16) -> Self {
        Self::allowing(json!([format!("localhost:{port}")]))
    }

    pub fn start(policy: Value, variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(command_path("mcp-egress"));
        command.args(["--listen", "127.0.0.1:0"]).envs(variables.iter().copied());
        Self::spawn(command, policy)
    }

    pub fn spawn(mut command: Command, policy: Value) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(process.stdin.as_ref().unwrap(), "{policy}").unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut printed = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap());
        let ready = printed.next().expect("the proxy ended");
        assert_eq!(ready["event"], "ready", "{ready}");
        let events: Arc<Mutex<Vec<Value>>> = Arc::default();
        let kept = Arc::clone(&events);
        std::thread::spawn(move || printed.for_each(|event| kept.lock().unwrap().push(event)));
        Self { process, ready, events }
    }

    pub fn address(&self) -> &str {
        self.ready["listen"].as_str().unwrap()
    }

    pub fn wire(&self) -> Wire {
        Wire::new(connect(self.address()))
    }

    pub fn connect(&self, authority: &str) -> Message {
        self.wire().ask(&format!("CONNECT {authority} HTTP/1.1\r\n\r\n"))
    }

    pub fn get(&self, url: &str) -> Message {
        self.wire().ask(&format!("GET {url} HTTP/1.1\r\n\r\n"))
    }

    #[track_caller]
    pub fn tunnel(&self, authority: &str) -> Wire {
        self.tunnel_and_socket(authority).0
    }

    #[track_caller]
    pub fn tunnel_and_socket(&self, authority: &str) -> (Wire, TcpStream) {
        let socket = connect(self.address());
        let mut wire = Wire::new(socket.try_clone().unwrap());
        let reply = wire.ask(&format!("CONNECT {authority} HTTP/1.1\r\n\r\n"));
        assert_eq!(reply.subject(), "200", "{}", reply.text());
        (wire, socket)
    }

    pub fn events(&self) -> Vec<Value> {
        self.events.lock().unwrap().clone()
    }

    /// Waits for an event of this kind whose line holds `part`.
    #[track_caller]
    pub fn event(&self, kind: &str, part: &str) -> Value {
        let is_it = |event: &Value| event["event"] == kind && event.to_string().contains(part);
        eventually(&format!("{kind} has {part:?}"), || self.events().iter().any(is_it));
        self.events().into_iter().find(is_it).unwrap()
    }

    #[track_caller]
    pub fn refusal(&self, reason: &str) -> Value {
        let event = self.event("mcp.egress", reason);
        assert_eq!(event["allowed"], false, "{event}");
        event
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let events = self.events();
            eprintln!("the last of the proxy's {} events:", events.len());
            events[events.len().saturating_sub(20)..].iter().for_each(|event| eprintln!("{event}"));
        }
        // Waiting closes its input.
        let _ = self.process.wait();
    }
}
