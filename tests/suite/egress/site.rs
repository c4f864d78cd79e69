//! Mock hosts, and just enough HTTP to talk to them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection, StreamOwned};

use super::lab;
use crate::support::PATIENCE;

pub trait Duplex: Read + Write + Send {}
impl<T: Read + Write + Send> Duplex for T {}

/// Either end of a connection.
pub struct Wire(BufReader<Box<dyn Duplex>>);

/// A request or a reply, with its body out of any chunks.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// A request's path, or a reply's status.
    pub fn subject(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.head, String::from_utf8_lossy(&self.body))
    }
}

impl Wire {
    pub fn new(stream: impl Duplex + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let stream = self.0.get_mut();
        let _ = stream.write_all(bytes.as_ref()).and_then(|()| stream.flush());
        self
    }

    /// A whole reply with this body.
    pub fn reply(&mut self, headers: &str, body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        let head = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        self.send([head.as_bytes(), body].concat());
    }

    /// Its head is empty if the connection has ended.
    pub fn receive(&mut self) -> Message {
        let mut message = Message { head: self.head(), body: Vec::new() };
        if let Some(length) = message.header("content-length") {
            message.body = self.take(length.parse().unwrap());
        } else if message.header("transfer-encoding") == Some("chunked") {
            while let Ok(length @ 1..) = usize::from_str_radix(self.line().trim(), 16) {
                message.body.extend(self.take(length));
                self.line();
            }
            self.line();
        }
        message
    }

    pub fn ask(&mut self, request: &str) -> Message {
        self.send(request).receive()
    }

    pub fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && self.0.read_line(&mut head).unwrap_or(0) > 0 {}
        head
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        let _ = self.0.read_line(&mut line);
        line
    }

    /// Fewer bytes if the connection ends.
    pub fn take(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        let outcome = self.0.by_ref().take(length as u64).read_to_end(&mut bytes);
        assert!(!outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock), "silence");
        bytes
    }

    pub fn rest(&mut self) -> String {
        String::from_utf8_lossy(&self.take(usize::MAX)).into()
    }

    /// Sends back whatever comes, to the end.
    pub fn echo(&mut self) {
        while let Ok(bytes @ [_, ..]) = self.0.fill_buf().map(<[u8]>::to_vec).as_deref() {
            self.0.consume(bytes.len());
            self.send(bytes);
        }
    }

    /// Goes on as a TLS client that trusts the authority in `ca` alone.
    pub fn into_tls(self, name: &str, ca: &str) -> io::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let tls = ClientConnection::new(config.into(), name.to_owned().try_into().unwrap());
        let mut stream = StreamOwned::new(tls.unwrap(), self.0.into_inner());
        stream.conn.complete_io(&mut stream.sock)?;
        Ok(Self::new(stream))
    }
}

pub fn connect(address: impl ToSocketAddrs) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// A listener that lives as long as the test's process.
pub struct Site {
    pub port: u16,
    connections: Arc<AtomicUsize>,
    requests: Arc<Mutex<Vec<Message>>>,
}

impl Site {
    /// Hands each connection to `serve`.
    pub fn raw(
        address: impl ToSocketAddrs,
        serve: impl Fn(TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let (listener, serve) = (TcpListener::bind(address).unwrap(), Arc::new(serve));
        let port = listener.local_addr().unwrap().port();
        let site = Self { port, connections: Arc::default(), requests: Arc::default() };
        let connections = Arc::clone(&site.connections);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                stream.set_nodelay(true).unwrap();
                let serve = Arc::clone(&serve);
                std::thread::spawn(move || serve(stream));
            }
        });
        site
    }

    /// Speaks HTTP, inside TLS on port 443, and keeps the requests.
    pub fn web(
        address: (&str, u16),
        answer: impl Fn(&Message, &mut Wire) + Send + Sync + 'static,
    ) -> Self {
        let tls = (address.1 == 443).then(tls_config);
        let requests: Arc<Mutex<Vec<Message>>> = Arc::default();
        let kept = Arc::clone(&requests);
        let serve = move |stream| {
            let mut wire = match tls.clone().map(ServerConnection::new) {
                Some(tls) => Wire::new(StreamOwned::new(tls.unwrap(), stream)),
                None => Wire::new(stream),
            };
            loop {
                let request = wire.receive();
                if request.head.is_empty() {
                    return;
                }
                kept.lock().unwrap().push(request.clone());
                answer(&request, &mut wire);
            }
        };
        Self { requests, ..Self::raw(address, serve) }
    }

    /// Answers each request with the request itself.
    pub fn mirror(address: (&str, u16)) -> Self {
        Self::web(address, |request, wire| wire.reply("", request.text()))
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Message {
        self.requests().pop().expect("the site has had no request")
    }
}

#[allow(deprecated, reason = "it is the one that the product is built with")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn tls_config() -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(lab::file("site.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(lab::file("site.key")).unwrap();
    let builder = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    builder.with_single_cert(vec![certificate], key).unwrap().into()
}
