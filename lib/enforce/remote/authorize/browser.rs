//! The browser step of a login. The browser opens the authorization page, and is redirected to a
//! loopback port. If it cannot reach that port, the user pastes the address that it ended at.

use std::io::{self, IsTerminal, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::poll::{PollFd, PollFlags};
use url::Url;

use crate::base::cli::output;
use crate::base::host_programs::HostPrograms;
use crate::base::input_limits::KIB;
use crate::base::net::Host;
use crate::base::places::{self, Places};

const LINE_BYTES: usize = 32 * KIB;
/// The most open connections. Browsers open spare ones and send nothing on them.
const VISITORS: usize = 32;

pub struct Callback {
    /// The redirect URI as the provider is sent it.
    pub written: String,
    uri: Url,
    listener: TcpListener,
}

impl Callback {
    /// Listens at the given redirect URI, or else on a free port.
    pub fn open(given: Option<&str>) -> Result<Self> {
        let Some(written) = given else {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let written = format!("http://{}/callback", listener.local_addr()?);
            return Ok(Self { uri: written.parse()?, written, listener });
        };
        let uri: Url = written.parse().context("--redirect-uri is not a URL")?;
        let host = Host::of_url(&uri).ok().filter(|host| host.is_this_machine());
        let address = match host.filter(|_| uri.scheme() == "http") {
            Some(Host::Address(address)) => address,
            Some(Host::Name(_)) => IpAddr::from(Ipv4Addr::LOCALHOST),
            _ => bail!("--redirect-uri must start with http://127.0.0.1 or http://localhost"),
        };
        let listener = TcpListener::bind((address, uri.port().unwrap_or(80)))
            .with_context(|| format!("cannot listen at {uri}"))?;
        Ok(Self { written: written.to_owned(), uri, listener })
    }

    /// Sends the user to `page`, and returns the redirect that comes back. Only one that carries
    /// `state` counts, so no other page or program can cancel or complete the login.
    pub fn visit(
        &self,
        places: &Places,
        page: &Url,
        state: &str,
        with_browser: bool,
        time: Duration,
    ) -> Result<Url> {
        let opened = with_browser && open_in_browser(places, page);
        let lead = if opened { "If no browser opens, open" } else { "Open" };
        output::tell(format_args!("{lead} this address to log in:\n\n  {page}\n"));
        let takes_paste = !opened || io::stdin().is_terminal();
        if takes_paste {
            output::tell(
                "A browser on another machine ends at a page that does not load. \
                 Paste that page's address here.",
            );
        }
        self.wait(state, takes_paste, time)
    }

    fn wait(&self, state: &str, takes_paste: bool, time: Duration) -> Result<Url> {
        let is_ours = |url: &Url| url.query_pairs().any(|(k, v)| k == "state" && v == state);
        let (started, stdin) = (Instant::now(), io::stdin());
        let mut pasted = takes_paste.then(Vec::new);
        let mut visitors: Vec<(TcpStream, Vec<u8>)> = Vec::new();
        self.listener.set_nonblocking(true)?;
        loop {
            let left = time.saturating_sub(started.elapsed());
            ensure!(
                !left.is_zero(),
                "nobody logged in within {}",
                humantime::format_duration(time)
            );
            let sources = pasted.iter().map(|_| stdin.as_fd()).chain([self.listener.as_fd()]);
            let sources = sources.chain(visitors.iter().map(|(stream, _)| stream.as_fd()));
            let mut watched: Vec<_> =
                sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            crate::os::fd::poll(&mut watched, Some(left))?;
            let has_input = pasted.is_some() && watched[0].any() == Some(true);

            if has_input && let Some(line) = read_pasted(&mut pasted) {
                match Url::parse(line.trim()).ok().filter(is_ours) {
                    Some(url) => return Ok(url),
                    None if line.trim().is_empty() => {}
                    None => output::tell("That is not the address that this login ends at."),
                }
            }
            if let Ok((stream, _)) = self.listener.accept() {
                stream.set_nonblocking(true)?;
                visitors.insert(0, (stream, Vec::new()));
                visitors.truncate(VISITORS);
            }
            let mut found = None;
            visitors.retain_mut(|(stream, received)| {
                let Some(target) = read_target(stream, received) else { return true };
                let url = self.uri.join(&target).ok().filter(is_ours);
                greet(stream, url.is_some());
                found = found.take().or(url);
                false
            });
            if let Some(url) = found {
                return Ok(url);
            }
        }
    }
}

/// Reads one byte of a pasted address, so that later input stays unread. Returns the line once it
/// is complete. At the end of input, `line` becomes `None`.
fn read_pasted(line: &mut Option<Vec<u8>>) -> Option<String> {
    let mut byte = [0];
    let whole = match (nix::unistd::read(io::stdin(), &mut byte), line.as_mut()?) {
        (Ok(1), so_far) if byte == *b"\n" => std::mem::take(so_far),
        (Ok(1), so_far) if so_far.len() < LINE_BYTES => {
            so_far.extend(byte);
            return None;
        }
        _ => line.take()?,
    };
    Some(String::from_utf8_lossy(&whole).into_owned())
}

/// Reads an HTTP request's target. Returns `None` while it is incomplete, and an empty one for a
/// bad request.
fn read_target(stream: &mut TcpStream, received: &mut Vec<u8>) -> Option<String> {
    let room = (LINE_BYTES - received.len()) as u64;
    let outcome = Read::by_ref(stream).take(room).read_to_end(received);
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let is_partial = request.parse(received).is_ok_and(|status| status.is_partial());
    if is_partial && outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        return None;
    }
    Some(request.path.unwrap_or_default().to_owned())
}

fn greet(stream: &mut TcpStream, is_expected: bool) {
    let (status, text) = match is_expected {
        true => {
            ("200 OK", "mcp-confine has the answer. Close this page and return to the terminal.")
        }
        false => ("404 Not Found", "This is not the login that mcp-confine is waiting for."),
    };
    let page = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}",
        text.len()
    );
    // The login does not depend on the browser's reading this.
    let _ = stream.write_all(page.as_bytes());
}

/// Tries to open a browser, and returns whether one started. The address never passes through a
/// shell.
fn open_in_browser(places: &Places, page: &Url) -> bool {
    let mut choices: Vec<String> =
        env::var("BROWSER").unwrap_or_default().split(':').map(str::to_owned).collect();
    if cfg!(target_os = "macos") {
        choices.push("open".to_owned());
    } else if places::has_display() {
        choices.push("xdg-open".to_owned());
    }
    choices.iter().any(|choice| {
        let words = shlex::split(choice).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else { return false };
        let Ok(mut command) = HostPrograms::configured_command(places, program) else {
            return false;
        };
        command.args(arguments.iter().filter(|word| *word != "%s")).arg(page.as_str());
        let started =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        started.map(|mut browser| thread::spawn(move || browser.wait())).is_ok()
    })
}
