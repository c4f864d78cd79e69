//! The server's credentials. Each request gets them only if their bindings allow it just then.

use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method};
use url::Url;

use super::header::own_header;
use super::oauth::{self, Challenge};
use super::reply::Reply;
use crate::base::net::Host;
use crate::enforce::credentials::login::{Account, Departure};
use crate::enforce::credentials::{self, LiveBindings, Question};
use crate::os::Locked;
use crate::policy::config::{CredentialSource, CredentialUse, Name, Position, references};
use crate::policy::events::Events;
use crate::policy::spec::Spec;

/// Shorter tokens are not redacted, since they would match harmless text.
const REDACTED_FROM: usize = 8;

pub struct Keys {
    server: Name,
    keys: Vec<Key>,
    /// `None` when the server has no credentials.
    bindings: Option<LiveBindings>,
    events: Events,
}

struct Key {
    name: Name,
    /// The binding check for this key. Its method is filled in for each request.
    question: Question,
    /// `None` for a key in the URL.
    header: Option<HeaderName>,
    value: Value,
}

#[cfg_attr(target_os = "macos", allow(clippy::large_enum_variant))]
enum Value {
    Fixed(SecretString),
    /// A login, with the last two tokens sent. They are redacted here, since the guard knows only
    /// the first.
    OAuth(Account, Mutex<Vec<SecretString>>),
}

/// The OAuth tokens that one request carried, in the order of their keys.
pub type Tokens = Vec<SecretString>;

impl Keys {
    pub fn none(server: &Name) -> Self {
        Self { server: server.clone(), keys: Vec::new(), bindings: None, events: Events::default() }
    }

    /// Loads the server's credentials. None is read unless all are bound to the server, and a
    /// missing one is an error.
    pub fn of(spec: &Spec, events: Events) -> Result<Self> {
        let bindings = LiveBindings::of(spec);
        let verdicts = credentials::verdicts(spec, &bindings.current()?);
        if let Some(reason) = credentials::first_refusal(&verdicts) {
            verdicts.iter().for_each(|verdict| events.send(verdict));
            bail!("{reason}");
        }
        let uses = spec.entry.credential_uses();
        let keys: Vec<_> = uses.iter().map(|used| Key::new(spec, used)).collect::<Result<_>>()?;
        let authorizations = keys.iter().filter(|key| key.header == Some(AUTHORIZATION));
        ensure!(authorizations.count() < 2, "two credentials are in the Authorization header");
        Ok(Self { server: spec.name().clone(), keys, bindings: Some(bindings), events })
    }

    pub fn fills(&self, header: &HeaderName) -> bool {
        self.keys.iter().any(|key| key.header.as_ref() == Some(header))
    }

    /// Checks and logs that every key is bound for a request with this method.
    pub fn check(&self, method: &Method) -> Result<()> {
        let Some(bindings) = self.bindings.as_ref().filter(|_| !self.keys.is_empty()) else {
            return Ok(());
        };
        let bindings = bindings.current()?;
        for key in &self.keys {
            let question = Question { method: method.to_string(), ..key.question.clone() };
            let verdict = question.answer(&bindings);
            self.events.send(&question.event(self.server.as_str(), verdict.clone()));
            ensure!(verdict.allowed, "{}", verdict.reason);
        }
        Ok(())
    }

    /// Adds the keys to a request. The caller must have checked that `url` has the server's own
    /// origin.
    pub fn attach(&self, method: &Method, url: &mut Url, into: &mut HeaderMap) -> Result<Tokens> {
        self.check(method)?;
        let mut tokens = Tokens::new();
        for key in &self.keys {
            let value = key.value()?;
            match (&key.header, &key.question.position) {
                (Some(header), _) => drop(into.insert(header, key.header_value(&value)?)),
                (None, Position::Query(name)) => set_query(url, name, value.expose_secret()),
                (None, Position::Inline) => {
                    let value_of =
                        |name: &str| (name == key.name.as_str()).then(|| value.expose_secret());
                    *url = references::fill(url.as_str(), value_of).parse()?;
                }
                (None, position) => bail!("`{}` cannot be sent at {position}", key.name),
            }
            if matches!(key.value, Value::OAuth(..)) {
                tokens.push(value);
            }
        }
        Ok(tokens)
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.keys.iter().filter_map(|key| match &key.value {
            Value::OAuth(account, _) => Some(account),
            Value::Fixed(_) => None,
        })
    }

    /// Replaces the tokens that the server has just rejected.
    pub fn refresh(&self, rejected: &Tokens) -> Result<()> {
        self.accounts()
            .zip(rejected)
            .try_for_each(|(account, token)| oauth::refresh(account, token))
    }

    /// If the reply is an authentication failure, explains it and what the user can do.
    pub fn explain_refusal(&self, reply: &Reply) -> Option<String> {
        let server = &self.server;
        let status = reply.status.as_u16();
        let challenge = Challenge::of_refusal(reply)?;
        match (self.accounts().next(), self.keys.first()) {
            (Some(account), _) if Challenge::refuses_token(reply) => {
                // If this fails, the next login still asks for the scopes of its own challenge.
                let _ = oauth::note_wanted(account, &challenge.scopes);
                let has_id_token =
                    account.load().is_ok_and(|login| login.grant.has_unused_id_token());
                let advice = Departure::advice(&[Departure::IdToken]);
                let more = format!(". If it takes only ID tokens, {advice}");
                Some(format!(
                    "it does not accept the login ({status}); run `mcp-bind login {server}`{}",
                    if has_id_token { &more } else { "" }
                ))
            }
            (Some(account), _) if challenge.wants_more_scope() => {
                let cause = format!("the login does not allow this ({status})");
                Some(match oauth::note_wanted(account, &challenge.scopes) {
                    Ok(true) => format!("{cause}; run `mcp-bind login {server}` to grant more"),
                    Ok(false) => format!("{cause}, and has every scope that the server asks for"),
                    Err(error) => format!("{cause}, and {error:#}"),
                })
            }
            (None, Some(Key { name, .. })) if status == 401 => Some(format!(
                "it does not accept the credential `{name}` (401); check its value and position"
            )),
            (None, None) => Some(format!(
                "it wants a login or a key ({status}); run `mcp-bind login {server}`, \
                 or give its entry a `credential`"
            )),
            _ => None,
        }
    }

    /// Takes the OAuth tokens out of what the server sent.
    pub fn redact(&self, mut text: String) -> String {
        for key in &self.keys {
            let Value::OAuth(_, sent) = &key.value else { continue };
            let sent = sent.locked().clone();
            let tokens = sent.iter().map(ExposeSecret::expose_secret);
            for token in tokens.filter(|token| token.len() >= REDACTED_FROM) {
                if memchr::memmem::find(text.as_bytes(), token.as_bytes()).is_some() {
                    text = text.replace(token, &format!("[redacted:{}]", key.question.class));
                }
            }
        }
        text
    }
}

impl Key {
    fn new(spec: &Spec, used: &CredentialUse) -> Result<Self> {
        let (credential, position) = (spec.credential(&used.name)?, used.position.clone());
        let url = spec.entry.url.as_ref().context("it is not a remote server")?;
        let header = match &position {
            Position::Bearer => Some(AUTHORIZATION),
            Position::Header(name) => Some(own_header(name)?),
            _ => None,
        };
        let value = if credential.source == Some(CredentialSource::OAuth) {
            ensure!(header.is_some(), "the token of `{}` must not go in a URL", used.name);
            let account = Account::new(&spec.places, &used.name).for_server(spec.name(), url);
            Value::OAuth(account, Mutex::default())
        } else {
            Value::Fixed(credentials::fetch(&spec.places, credential)?)
        };
        let (class, host) = (credential.class().clone(), Host::of_url(url)?);
        let question = Question { class, host, method: String::new(), position };
        let key = Self { name: used.name.clone(), question, header, value };
        match &key.value {
            Value::OAuth(account, _) => drop(account.load()?),
            Value::Fixed(value) if key.header.is_some() => drop(key.header_value(value)?),
            Value::Fixed(_) => {}
        }
        Ok(key)
    }

    fn value(&self) -> Result<SecretString> {
        let (account, sent) = match &self.value {
            Value::Fixed(value) => return Ok(value.clone()),
            Value::OAuth(account, sent) => (account, sent),
        };
        let token = oauth::token_for_one_request(account)?;
        let mut sent = sent.locked();
        if sent.iter().all(|earlier| earlier.expose_secret() != token.expose_secret()) {
            sent.truncate(1);
            sent.insert(0, token.clone());
        }
        Ok(token)
    }

    fn header_value(&self, value: &SecretString) -> Result<HeaderValue> {
        let scheme = if self.question.position == Position::Bearer { "Bearer " } else { "" };
        let mut value = HeaderValue::try_from(format!("{scheme}{}", value.expose_secret()))
            .ok()
            .with_context(|| format!("`{}` has a line break or control character", self.name))?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// Sets a query parameter, replacing any copy that a redirect brought back. The others keep their
/// spelling.
fn set_query(url: &mut Url, name: &str, value: &str) {
    let query = url.query().unwrap_or_default().to_owned();
    let others = query.split('&').filter(|pair| pair.split('=').next() != Some(name));
    url.set_query(Some(&others.collect::<Vec<_>>().join("&")));
    url.query_pairs_mut().append_pair(name, value);
}
