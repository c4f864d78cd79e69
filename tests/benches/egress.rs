//! `mcp-egress` beside tinyproxy and a direct connection, on loopback, in shuffled rounds.

mod statistics;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use statistics::median;

const ROUNDS: usize = 7;
const CONNECTIONS: u32 = 300;
const STREAM_MIB: usize = 256;
const OPEN_TUNNELS: usize = 500;
const MEMORY_GOAL_MB: f64 = 30.0;

/// One way to the origin.
struct Route {
    name: &'static str,
    /// The process and its port.
    proxy: Option<(Child, u16)>,
    origin: u16,
    set_up_micros: Vec<f64>,
    mib_per_second: Vec<f64>,
}

impl Route {
    fn new(name: &'static str, proxy: Option<(Child, u16)>, origin: u16) -> Self {
        Self { name, proxy, origin, set_up_micros: Vec::new(), mib_per_second: Vec::new() }
    }

    fn open(&self) -> TcpStream {
        let port = self.proxy.as_ref().map_or(self.origin, |(_, port)| *port);
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        if self.proxy.is_some() {
            let request = format!("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", self.origin);
            stream.write_all(request.as_bytes()).unwrap();
            let mut head = BufReader::new(&stream).lines().map(Result::unwrap);
            assert!(head.next().unwrap().contains(" 200 "), "{} refused", self.name);
            head.find(String::is_empty);
        }
        stream
    }

    fn measure(&mut self) {
        let start = Instant::now();
        (0..CONNECTIONS).for_each(|_| download(&self.open(), 0));
        self.set_up_micros.push((start.elapsed() / CONNECTIONS).as_secs_f64() * 1e6);

        let (stream, start) = (self.open(), Instant::now());
        download(&stream, STREAM_MIB << 20);
        self.mib_per_second.push(STREAM_MIB as f64 / start.elapsed().as_secs_f64());
    }

    /// The proxy's resident memory while it holds tunnels that have each carried a megabyte.
    fn megabytes_with_open_tunnels(&self) -> Option<f64> {
        let (process, _) = self.proxy.as_ref()?;
        let tunnels: Vec<_> = (0..OPEN_TUNNELS).map(|_| self.open()).collect();
        tunnels.iter().for_each(|tunnel| download(tunnel, 1 << 20));
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
        Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024.0 / 1e6)
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some((process, _)) = &mut self.proxy {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// Asks the origin for so many bytes, and reads them and the byte that ends them.
fn download(mut stream: &TcpStream, bytes: usize) {
    stream.write_all(&(bytes as u64).to_be_bytes()).unwrap();
    let (mut buffer, mut left) = (vec![0; (bytes + 1).min(256 << 10)], bytes + 1);
    while left > 0 {
        left -= Some(stream.read(&mut buffer).unwrap()).filter(|read| *read > 0).unwrap();
    }
}

fn start_origin() -> u16 {
    static FILLER: [u8; 256 << 10] = [0; 256 << 10];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = |mut stream: TcpStream| -> std::io::Result<()> {
        stream.set_nodelay(true)?;
        let mut asked = [0; 8];
        while stream.read_exact(&mut asked).is_ok() {
            let mut left = u64::from_be_bytes(asked) as usize + 1;
            while left > 0 {
                left -= stream.write(&FILLER[..left.min(FILLER.len())])?;
            }
        }
        stream.shutdown(Shutdown::Both)
    };
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(move || serve(stream))));
    });
    port
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn await_port(process: Child, port: u16) -> (Child, u16) {
    let is_up = |_| {
        thread::sleep(Duration::from_millis(20));
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    };
    assert!((0..500).any(is_up), "the proxy did not start");
    (process, port)
}

/// Its events go to a file, one for each connection.
fn start_egress(origin: u16) -> (Child, u16) {
    let port = free_port();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-egress"));
    command.args(["--listen", &format!("127.0.0.1:{port}")]);
    let process =
        command.stdin(Stdio::piped()).stdout(tempfile::tempfile().unwrap()).spawn().unwrap();
    let policy = serde_json::json!({"server": "bench", "allow": [format!("127.0.0.1:{origin}")]});
    writeln!(process.stdin.as_ref().unwrap(), "{policy}").unwrap();
    await_port(process, port)
}

/// With no filter and no log, which is as quick as it gets.
fn start_tinyproxy() -> (Child, u16) {
    let (port, config) = (free_port(), tempfile::NamedTempFile::new().unwrap());
    writeln!(
        &config,
        "Port {port}\nListen 127.0.0.1\nMaxClients 1000\nTimeout 600\nLogLevel Critical"
    )
    .unwrap();
    let process = Command::new("tinyproxy").arg("-d").arg("-c").arg(config.path()).spawn();
    await_port(process.expect("tinyproxy is missing; `scripts/rig/network up` installs it"), port)
}

fn main() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most.min(4096), most).unwrap();
    let origin = start_origin();
    let mut routes = [
        Route::new("direct", None, origin),
        Route::new("tinyproxy", Some(start_tinyproxy()), origin),
        Route::new("mcp-egress", Some(start_egress(origin)), origin),
    ];
    for _ in 0..ROUNDS {
        let mut order = [0, 1, 2];
        fastrand::shuffle(&mut order);
        order.into_iter().for_each(|index| routes[index].measure());
    }

    println!("| | Connect and first reply | Throughput | Memory, {OPEN_TUNNELS} tunnels |");
    println!("|---|---|---|---|");
    let [_, theirs, ours] = routes.each_ref().map(|route| {
        let (micros, speed) =
            (median(route.set_up_micros.clone()), median(route.mib_per_second.clone()));
        let memory = route.megabytes_with_open_tunnels();
        let shown = memory.map_or(String::new(), |megabytes| format!("{megabytes:.1} MB"));
        println!("| {} | {micros:.0} µs | {speed:.0} MiB/s | {shown} |", route.name);
        (micros, speed, memory)
    });
    let goal = |is_met| if is_met { "met" } else { "MISSED" };
    let (set_up, speed) = (ours.0 / theirs.0, ours.1 / theirs.1);
    println!("\nset-up: {set_up:.2} times tinyproxy's (goal: at most 1, {})", goal(set_up <= 1.0));
    println!("throughput: {speed:.2} times tinyproxy's (goal: at least 1, {})", goal(speed >= 1.0));
    let is_small = ours.2.is_some_and(|megabytes| megabytes < MEMORY_GOAL_MB);
    println!("memory: goal under {MEMORY_GOAL_MB} MB, {}", goal(is_small));
}
