//! A small HTTP/1.1 server on loopback, whose every byte a test decides.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// The body as JSON, or null.
    pub message: Value,
    /// Counts the site's connections from 0.
    pub connection: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The JSON-RPC method, or else the HTTP one.
    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or(&self.verb)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result})
    }
}

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}

/// The way back to the client. A handler that answers nothing has the connection closed.
pub struct Out {
    stream: BufReader<Box<dyn Stream>>,
    is_answered: bool,
}

impl Out {
    /// False once the client has gone.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        let stream = self.stream.get_mut();
        stream.write_all(bytes.as_ref()).and_then(|()| stream.flush()).is_ok()
    }

    /// `headers` are whole lines.
    pub fn reply(&mut self, status: u16, headers: &str, body: &str) {
        let length = body.len();
        self.raw(format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\n\r\n{body}"));
        self.is_answered = true;
    }

    pub fn json(&mut self, status: u16, body: &Value) {
        self.reply(status, "Content-Type: application/json\r\n", &body.to_string());
    }

    /// Begins a body that lasts until the handler returns.
    pub fn begin(&mut self, content_type: &str) {
        self.raw(format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n"));
    }

    pub fn begin_events(&mut self) {
        self.begin("text/event-stream");
    }

    pub fn event(&mut self, message: &Value) -> bool {
        self.raw(format!("data: {message}\n\n"))
    }

    pub fn wait_for_hang_up(&mut self) {
        let _ = self.stream.read_to_end(&mut Vec::new());
    }

    fn read_request(&mut self, connection: usize) -> Option<Request> {
        let lines = self.stream.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let mut first = head.first()?.split(' ').map(str::to_owned);
        let headers: HashMap<_, _> = (head[1..].iter().filter_map(|line| line.split_once(':')))
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            .collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
        self.stream.read_exact(&mut body).ok()?;
        Some(Request {
            verb: first.next()?,
            target: first.next()?,
            headers,
            message: serde_json::from_slice(&body).unwrap_or_default(),
            body: String::from_utf8(body).ok()?,
            connection,
        })
    }
}

pub struct Site {
    pub port: u16,
    seen: Arc<Mutex<Vec<Request>>>,
    is_closed: Arc<AtomicBool>,
}

impl Site {
    pub fn start(handler: impl Fn(&Request, &mut Out) + Send + Sync + 'static) -> Self {
        Self::start_with(None, handler)
    }

    pub fn start_with(
        tls: Option<Arc<ServerConfig>>,
        handler: impl Fn(&Request, &mut Out) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let site = Self { port, seen: Arc::default(), is_closed: Arc::default() };
        let (seen, is_closed) = (Arc::clone(&site.seen), Arc::clone(&site.is_closed));
        let serve = Arc::new(move |connection: usize, tcp: TcpStream| {
            tcp.set_nodelay(true).unwrap();
            let stream: Box<dyn Stream> = match tls.clone() {
                Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), tcp)),
                None => Box::new(tcp),
            };
            let mut out = Out { stream: BufReader::new(stream), is_answered: true };
            while std::mem::take(&mut out.is_answered)
                && let Some(request) = out.read_request(connection)
            {
                seen.lock().unwrap().push(request.clone());
                handler(&request, &mut out);
            }
        });
        thread::spawn(move || {
            let accepted = listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst));
            for (connection, tcp) in accepted.flatten().enumerate() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(connection, tcp));
            }
        });
        site
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn mcp(&self) -> String {
        self.origin() + "/mcp"
    }

    pub fn all(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }

    /// The requests so far with this JSON-RPC or HTTP method.
    pub fn seen(&self, method: &str) -> Vec<Request> {
        self.all().into_iter().filter(|request| request.method() == method).collect()
    }

    pub fn forget(&self) {
        self.seen.lock().unwrap().clear();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
