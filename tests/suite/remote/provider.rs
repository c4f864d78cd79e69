//! An MCP server behind OAuth, with a strict authorization server and a browser to visit it.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::server::stateless;
use super::site::{Out, Request, Site};
use crate::support::{Client, World};

pub type Fields = HashMap<String, String>;

/// Sees each request first, with its query or form. It may answer with a status and a body.
pub type Quirk = fn(&Request, &Fields) -> Option<(u16, &'static str)>;

#[derive(Default)]
pub struct State {
    pub quirk: Option<Quirk>,
    /// Rewrites a token reply.
    pub spell_tokens: Option<fn(&Value) -> String>,
    /// Where the authorization server's metadata is, if not at the usual path.
    pub metadata_path: Option<&'static str>,
    /// Whether only calls need a token.
    pub lists_are_open: bool,
    /// Laid over the metadata of the authorization server, and of the resource.
    pub issuer_metadata: Value,
    pub resource_metadata: Value,
    /// Added to the query that the browser is sent back with.
    pub extra_answer: &'static str,
    pub expires_in: Option<u64>,
    /// A scope that calls need.
    pub call_scope: &'static str,
    /// The last authorization request.
    pub asked: Fields,
    /// Tokens are numbered, and only the newest pair is good.
    pub serial: usize,
    pub is_access_revoked: bool,
    pub is_refresh_revoked: bool,
}

pub struct Provider {
    pub site: Site,
    state: Arc<Mutex<State>>,
}

pub fn fields(query: &str) -> Fields {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

impl Provider {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let site = Site::start(move |request, out| shared.lock().unwrap().serve(request, out));
        Self { site, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn posted_to(&self, path: &str) -> Vec<Request> {
        self.site.seen("POST").into_iter().filter(|request| request.path() == path).collect()
    }
}

impl State {
    fn serve(&mut self, request: &Request, out: &mut Out) {
        let origin = format!("http://{}", request.header("host"));
        let overlaid = |mut usual: Value, more: &Value| {
            usual.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
            usual
        };
        let form = fields(request.target.split_once('?').map_or(&request.body, |(_, query)| query));
        if let Some((status, body)) = self.quirk.and_then(|quirk| quirk(request, &form)) {
            return match request.path() {
                "/authorize" => {
                    let (back, state) = (&form["redirect_uri"], &form["state"]);
                    out.reply(302, &format!("Location: {back}?state={state}&{body}\r\n"), "")
                }
                _ => out.reply(status, "", body),
            };
        }
        let metadata_path = self.metadata_path.unwrap_or("/.well-known/oauth-authorization-server");
        match request.path() {
            "/resource" => {
                let usual =
                    json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]});
                out.json(200, &overlaid(usual, &self.resource_metadata));
            }
            path if path == metadata_path => {
                let usual = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "revocation_endpoint": format!("{origin}/revoke"),
                    "code_challenge_methods_supported": ["S256"],
                });
                out.json(200, &overlaid(usual, &self.issuer_metadata));
            }
            "/register" => out.json(201, &json!({"client_id": "registered"})),
            "/authorize" => {
                self.asked = form;
                let (back, state) = (&self.asked["redirect_uri"], &self.asked["state"]);
                let to = format!("{back}?code=c0de&state={state}{}", self.extra_answer);
                out.reply(302, &format!("Location: {to}\r\n"), "");
            }
            "/token" => self.issue(&form, out),
            "/revoke" => out.reply(200, "", ""),
            "/mcp" => self.guard(request, &origin, out),
            _ => out.reply(404, "", ""),
        }
    }

    fn issue(&mut self, form: &Fields, out: &mut Out) {
        let is_earned = if form["grant_type"] == "refresh_token" {
            // A refresh token that is used twice ends the login.
            self.is_refresh_revoked |= form["refresh_token"] != format!("refresh-{}", self.serial);
            !self.is_refresh_revoked
        } else {
            let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
            self.is_refresh_revoked = false;
            form["code"] == "c0de"
                && challenge == self.asked["code_challenge"]
                && form["redirect_uri"] == self.asked["redirect_uri"]
        };
        if !is_earned || form.get("resource").is_some_and(|it| *it != self.asked["resource"]) {
            return out.json(400, &json!({"error": "invalid_grant"}));
        }
        (self.serial, self.is_access_revoked) = (self.serial + 1, false);
        let tokens = json!({
            "access_token": format!("access-token-{}", self.serial),
            "refresh_token": format!("refresh-{}", self.serial),
            "token_type": "Bearer",
            "expires_in": self.expires_in.take(),
        });
        match self.spell_tokens {
            Some(spell) => out.reply(200, "", &spell(&tokens)),
            None => out.json(200, &tokens),
        }
    }

    fn guard(&self, request: &Request, origin: &str, out: &mut Out) {
        let challenge = |more: &str| {
            format!("WWW-Authenticate: Bearer resource_metadata=\"{origin}/resource\", {more}\r\n")
        };
        let token = request.header("authorization");
        if self.lists_are_open && request.method() != "tools/call" {
            stateless(request, out);
        } else if self.is_access_revoked || token != format!("Bearer access-token-{}", self.serial)
        {
            out.reply(401, &challenge("scope=\"read\""), "");
        } else if request.method() == "tools/call" && !self.asked["scope"].contains(self.call_scope)
        {
            let lack = format!("error=\"insufficient_scope\", scope=\"{}\"", self.call_scope);
            out.reply(403, &challenge(&lack), "");
        } else if request.message["params"]["arguments"]["text"] == "my token" {
            out.json(200, &request.result(json!({"content": [{"type": "text", "text": token}]})));
        } else {
            stateless(request, out);
        }
    }
}

/// One GET, as a browser makes it. Gives the whole response.
pub fn browse(address: &str) -> String {
    let url = Url::parse(address).unwrap();
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    let (target, host) = (&url[url::Position::BeforePath..], url.authority());
    write!(stream, "GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// Where a login page sends the browser back to.
pub fn way_back_from(page: &str) -> String {
    browse(page).lines().find_map(|line| line.strip_prefix("Location: ")).unwrap().to_owned()
}

/// A command that has printed the address to log in at.
pub struct Prompted {
    pub command: Client,
    /// Where the authorization server sends the browser back to.
    pub way_back: String,
}

impl World {
    #[track_caller]
    pub(super) fn begin_login(&self, words: &[&str]) -> Prompted {
        let command = Client::spawn(self.command(&[words, &["--no-browser"]].concat()));
        command.wait_for_stderr("Paste that page's address");
        let said = command.stderr();
        let page = said.split_whitespace().find(|word| word.contains("/authorize?"));
        Prompted { way_back: way_back_from(page.unwrap()), command }
    }

    /// Runs a command that logs in, and plays the browser for it. Gives the command, ended.
    #[track_caller]
    pub(super) fn log_in_with(&self, words: &[&str], exit: i32) -> Client {
        let Prompted { mut command, way_back } = self.begin_login(words);
        browse(&way_back);
        assert_eq!(command.wait(), Some(exit), "{}", command.stderr());
        command
    }

    #[track_caller]
    pub(super) fn log_in(&self) {
        self.log_in_with(&["mcp-bind", "login", "tides"], 0);
    }

    #[track_caller]
    pub(super) fn logged_in_to(provider: &Provider) -> Self {
        let world = Self::with_remote(&provider.site, "");
        world.log_in();
        world
    }
}
