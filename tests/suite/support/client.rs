//! An MCP client on a child's stdio, of either era, that hides nothing from the test.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{PATIENCE, eventually};

pub struct Client {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    stderr: Arc<Mutex<Vec<u8>>>,
    next_id: u64,
    modern: bool,
    /// What `initialize` and modern requests declare.
    pub capabilities: Value,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// Messages that arrived while the test waited for another.
    pub unclaimed: Vec<Value>,
}

impl Client {
    /// Starts the command and sends nothing.
    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (stdout, mut errors) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let collected = Arc::clone(&stderr);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut buffer) {
                collected.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            stdin: child.stdin.take(),
            child,
            lines,
            stderr,
            next_id: 1000,
            modern: false,
            capabilities: json!({}),
            greeting: Value::Null,
            unclaimed: Vec::new(),
        }
    }

    #[track_caller]
    pub fn initialize(&mut self) {
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": self.capabilities,
            "clientInfo": {"name": "test-client", "version": "1"},
        });
        self.greeting = self.result("initialize", params);
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    }

    /// From here on, requests carry the modern envelope.
    #[track_caller]
    pub fn discover(&mut self) {
        self.modern = true;
        self.greeting = self.result("server/discover", json!({}));
    }

    pub fn send(&mut self, line: impl ToString) {
        let line = line.to_string() + "\n";
        self.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// Sends a request and gives its id, without waiting for the reply.
    pub fn start(&mut self, method: &str, mut params: Value) -> u64 {
        if self.modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.next_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
        self.next_id
    }

    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.start("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The next line of stdout as it was written.
    #[track_caller]
    pub fn next_line(&mut self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("no message ({error}); stderr:\n{}", self.stderr()),
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unclaimed.iter().position(&wanted) {
            return self.unclaimed.remove(index);
        }
        loop {
            let line = self.next_line();
            let message: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if wanted(&message) {
                return message;
            }
            self.unclaimed.push(message);
        }
    }

    #[track_caller]
    pub fn wait_for_method(&mut self, method: &str) -> Value {
        self.wait_for(|message| message["method"] == method)
    }

    /// The whole response to a request.
    #[track_caller]
    pub fn reply_to(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message.get("method").is_none())
    }

    /// The whole response.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        self.reply_to(id)
    }

    /// The result, which there must be.
    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params);
        assert!(response.get("result").is_some(), "{method}: {response}\n{}", self.stderr());
        response["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.result("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn tool_names(&mut self) -> Vec<String> {
        let listed = self.result("tools/list", json!({}));
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What has reached stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.lock().unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, part: &str) {
        let deadline = std::time::Instant::now() + PATIENCE / 2;
        eventually(part, || self.stderr().contains(part) || std::time::Instant::now() > deadline);
        super::assert_has(&self.stderr(), part);
    }

    /// Closes stdin, and gives the exit code.
    #[track_caller]
    pub fn close(&mut self) -> Option<i32> {
        self.stdin = None;
        self.wait()
    }

    /// Waits for the command to end by itself, and gives the exit code.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        eventually("the session ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.stdin = None;
        // A clean end lets the session finish with its files before the test removes them.
        for _ in 0..500 {
            if self.child.try_wait().unwrap().is_some() {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The text blocks of a tool's result.
pub fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content: {result}"));
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

pub fn is_error(result: &Value) -> bool {
    result["isError"] == true
}
