//! Finding out which era a server speaks, and greeting it.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};

use super::capabilities::Capabilities;
use super::server::{Server, TransportError};
use crate::base::json::{self, Object, ObjectWriter};
use crate::base::text::excerpt;
use crate::mcp::protocol::{Failure, Features, IDENTITY, Revision, Topic, code, next_id};
use crate::policy::config::Transport;
use crate::policy::spec::Spec;

/// Some legacy servers never answer `server/discover`. After this long `initialize` follows it.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Greeting {
    pub revision: Revision,
    pub features: Features,
    pub instructions: Option<String>,
    /// The lists whose changes the server announces.
    pub announces: Vec<Topic>,
}

/// Why a greeting failed.
pub enum Stuck {
    Ended,
    Because(Error),
}

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Discover,
    Initialize,
}

pub fn greet(
    server: &Server,
    spec: &Spec,
    last_spoken: Option<Revision>,
) -> Result<Greeting, Stuck> {
    let timeout = spec.entry.start_timeout();
    let deadline = Instant::now() + timeout;
    let (sender, replies) = mpsc::channel();
    let send = |opener: Opener| {
        let sender = sender.clone();
        server.peer.send(
            next_id(),
            opener.method(),
            &opener.params(&server.capabilities),
            None,
            move |reply| {
                drop(sender.send((opener, reply.map(str::to_owned))));
            },
        );
    };
    let (first, second) = match last_spoken {
        Some(revision) if !revision.is_modern() => (Opener::Initialize, Opener::Discover),
        _ => (Opener::Discover, Opener::Initialize),
    };
    let may_be_ignored = first == Opener::Discover && spec.entry.transport() != Transport::Http;
    let (mut untried, mut waiting, mut may_repeat) = (Some(second), 1, true);
    let (mut discovered, mut refusal) = (None, None);
    send(first);

    let greeting = loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let timeout_now = match (untried, last_spoken) {
            (Some(_), None) if may_be_ignored => PROBE_TIMEOUT.min(left / 2),
            (Some(_), Some(_)) if may_be_ignored => left / 2,
            _ => left,
        };
        match replies.recv_timeout(timeout_now) {
            Ok((opener, reply)) => {
                waiting -= 1;
                match reply {
                    Err(Failure::Lost(_) | Failure::Unread(_)) if server.peer.is_closed() => {
                        return Err(Stuck::Ended);
                    }
                    Err(Failure::Lost(reason)) => {
                        return Err(Stuck::Because(anyhow!("it {reason}")));
                    }
                    Ok(result) if opener == Opener::Initialize => {
                        break read_legacy(server, &result).map_err(Stuck::Because)?;
                    }
                    // An `initialize` that is already on its way decides, since it may switch the era.
                    Ok(result) => discovered = read_modern(&result),
                    Err(failure) if server.transport_code(&failure).is_some() => {
                        return Err(Stuck::Because(server.error_of(opener.method(), &failure)));
                    }
                    Err(failure)
                        if opener == Opener::Discover && may_repeat && offers_modern(&failure) =>
                    {
                        (may_repeat, waiting) = (false, waiting + 1);
                        send(opener);
                    }
                    Err(failure) if refusal.is_none() || opener == Opener::Initialize => {
                        refusal = Some(server.error_of(opener.method(), &failure).to_string());
                    }
                    Err(_) => {}
                }
                if waiting > 0 {
                    continue;
                }
            }
            Err(_) if timeout_now < left => {}
            Err(_) if discovered.is_some() => {}
            Err(_) => {
                let message = format!(
                    "it did not answer its greeting within {timeout:?}; `start_timeout` sets that"
                );
                return Err(Stuck::Because(match spec.entry.transport() {
                    Transport::Http => TransportError::Unreachable(message).into(),
                    _ => anyhow!(message),
                }));
            }
        }
        match (discovered.take(), untried.take()) {
            (Some(greeting), _) => break greeting,
            (None, Some(opener)) => send(opener),
            (None, None) => return Err(Stuck::Because(anyhow!(refusal.unwrap_or_default()))),
        }
        waiting += 1;
    };

    server.set_revision(greeting.revision);
    if !greeting.revision.is_modern() {
        server.peer.notify("notifications/initialized", None);
    }
    Ok(greeting)
}

impl Opener {
    fn method(self) -> &'static str {
        match self {
            Self::Discover => "server/discover",
            Self::Initialize => "initialize",
        }
    }

    fn params(self, capabilities: &Capabilities) -> String {
        match self {
            Self::Discover => capabilities.params(ObjectWriter::new(), ObjectWriter::new(), true),
            Self::Initialize => ObjectWriter::new()
                .string("protocolVersion", Revision::NEWEST_LEGACY.name())
                .json("capabilities", &capabilities.declared)
                .json("clientInfo", IDENTITY)
                .finish(),
        }
    }
}

fn read_legacy(server: &Server, result: &str) -> Result<Greeting> {
    let fields = Object::parse(result)?;
    let name = fields.string("protocolVersion").unwrap_or_default();
    match Revision::named(&name).filter(|revision| !revision.is_modern()) {
        Some(revision) => Ok(Greeting::of(revision, &fields)),
        None => {
            bail!(
                "it speaks protocol version `{}`, which this release does not",
                excerpt(&server.reporter.secrets.hide(&name))
            )
        }
    }
}

pub(super) fn read_modern(result: &str) -> Option<Greeting> {
    let fields = Object::parse(result).ok()?;
    names_modern(&fields, "supportedVersions").then(|| Greeting::of(Revision::MODERN, &fields))
}

fn offers_modern(failure: &Failure) -> bool {
    let Failure::Error(error) = failure else { return false };
    let data = Object::parse(error).ok().and_then(|error| error.object("data"));
    failure.code() == Some(code::UNSUPPORTED_VERSION)
        && data.is_some_and(|data| names_modern(&data, "supported"))
}

fn names_modern(fields: &Object, key: &str) -> bool {
    let versions = fields.list(key).into_iter().flatten();
    versions.filter_map(json::string).any(|name| name == Revision::MODERN.name())
}

impl Greeting {
    fn of(revision: Revision, result: &Object) -> Self {
        let capabilities = result.object("capabilities").unwrap_or_default();
        let announces = |key| {
            capabilities.object(key).is_some_and(|list| list.get("listChanged") == Some("true"))
        };
        let lists =
            [("tools", Topic::Tools), ("prompts", Topic::Prompts), ("resources", Topic::Resources)];
        let mut features = Features::of(&capabilities);
        // The first revision has completions, but no capability that declares them.
        features.completions |=
            revision == Revision::November2024 && (features.prompts || features.resources);
        Self {
            revision,
            features,
            instructions: result.string("instructions").map(String::from),
            announces: lists
                .into_iter()
                .filter_map(|(key, topic)| announces(key).then_some(topic))
                .collect(),
        }
    }
}
