//! What the person is asked.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::answer::Prompt;
use super::arguments;
use crate::base::json::Json;
use crate::base::text::{self, excerpt};
use crate::policy::config::{Access, Effect, Entry, Position};
use crate::policy::hosts::{HostGrant, KeyGrant};
use crate::policy::spec::Spec;

/// As JSON, this is what the `confirm` program reads.
#[derive(Serialize, Deserialize)]
pub struct Question {
    #[serde(flatten, deserialize_with = "call_by_default")]
    pub subject: Subject,
    pub server: String,
    /// A host, or `contained, network: …`.
    pub destination: String,
    pub tool: String,
    pub effect: Option<Effect>,
    /// `arguments`, then `credential:CLASS` and `external:mcp:SERVER` for what was found in them.
    pub classes: Vec<String>,
    pub actor: Option<String>,
    pub arguments: Json,
}

/// What a yes allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Subject {
    Call {
        /// A yes stands for this tool until the session ends.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        for_session: bool,
    },
    /// A folder that the call needs and the server is not granted. Its path is absolute.
    Folder { path: String, access: Access },
    /// A host that the server tries to reach, or to send a key to.
    Host(HostGrant),
}

/// The first release asked only about calls, and wrote no `kind`.
fn call_by_default<'de, D: Deserializer<'de>>(from: D) -> Result<Subject, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(Subject::Call { for_session: false }))
}

impl Question {
    pub fn about_host(spec: &Spec, grant: HostGrant, actor: Option<String>) -> Self {
        let keys = grant.keys.iter().filter_map(|key| spec.credential(&key.credential).ok());
        Self {
            server: spec.name().to_string(),
            destination: grant.rule().to_string(),
            tool: String::new(),
            effect: None,
            classes: keys.map(|key| format!("credential:{}", key.class())).collect(),
            actor,
            arguments: Json::Object(Default::default()),
            subject: Subject::Host(grant),
        }
    }

    pub fn prompt(&self) -> Prompt {
        let label = match self.subject {
            Subject::Call { for_session: false } => "Allow this one call",
            Subject::Call { for_session: true } => "Allow this tool for this session",
            _ => "Allow for this session",
        };
        Prompt { label: label.into(), offers_always: !matches!(self.subject, Subject::Call { .. }) }
    }

    fn heading(&self) -> &'static str {
        match (&self.subject, self.destination == Entry::OFFLINE, self.effect) {
            (Subject::Folder { access: Access::Read, .. }, ..) => {
                "Do you want this server to read this folder?"
            }
            (Subject::Folder { .. }, ..) => {
                "Do you want this server to read and WRITE this folder?"
            }
            (Subject::Host(grant), ..) if grant.keys.is_empty() => {
                "Do you want this server to reach this host?"
            }
            (Subject::Host(_), ..) => "Do you want this server to send a KEY to this host?",
            (_, true, Some(Effect::Write)) => "Do you want this server to make this change?",
            (_, true, _) => "Do you want this server to run this call?",
            (_, false, _) => "Do you want this third party to see this?",
        }
    }

    fn sends(&self) -> String {
        let describe = |class: &String| match class.split_once(':') {
            Some(("credential", class)) => format!("a CREDENTIAL of class {}", excerpt(class)),
            Some(("external", origin)) => {
                format!("TEXT FROM THE SERVER {}", excerpt(origin.trim_start_matches("mcp:")))
            }
            _ => "the arguments".to_owned(),
        };
        text::joined(self.classes.iter().map(describe), ", ")
    }
}

fn describe_key(KeyGrant { credential, position }: &KeyGrant) -> String {
    match position {
        Position::Env(_) => {
            format!(
                "the KEY {credential}, which it holds and can send to any host that it may reach"
            )
        }
        Position::Bearer => format!("the KEY {credential} in the Authorization header"),
        Position::Field(_) | Position::Path(_) => format!(
            "the KEY {credential} at {}, from where a host that stores requests could give it back",
            excerpt(&position.to_string())
        ),
        _ => format!("the KEY {credential} at {}", excerpt(&position.to_string())),
    }
}

/// Text that is not ours is shown whole, each line of it behind a bar. The facts come last, where
/// long arguments cannot push them off the screen. The indent makes it a code block to Markdown.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (quoted, sends) = match &self.subject {
            Subject::Call { .. } => {
                let lines = arguments::lines(&self.arguments);
                let sends =
                    format!("{} ({} above)", self.sends(), text::count(lines.len(), "line"));
                (lines, Some(sends))
            }
            Subject::Folder { path, .. } => (arguments::folded("", &text::one_line(path)), None),
            Subject::Host(HostGrant { host, port, keys, .. }) => {
                let keys: Vec<_> = keys.iter().map(describe_key).collect();
                let keys = if keys.is_empty() { "no key".to_owned() } else { keys.join(", and ") };
                let lines = arguments::folded("", &format!("{host} port {port}"));
                (lines, Some(format!("anything that it can read, and {keys}")))
            }
        };
        writeln!(f, "{}\n", self.heading())?;
        quoted.iter().try_for_each(|line| writeln!(f, "    | {line}"))?;
        let effect = self.effect.map(|effect| format!(" ({effect})")).unwrap_or_default();
        let tool = format!("{}{effect}", text::one_line(&text::clip(&self.tool, 48)));
        let facts = [
            ("Server", Some(excerpt(&self.server))),
            ("Destination", Some(text::one_line(&self.destination).into_owned())),
            ("Tool", (!self.tool.is_empty()).then_some(tool)),
            ("Sends", sends),
            ("For", self.actor.as_deref().map(excerpt)),
        ];
        for (label, fact) in facts {
            fact.map_or(Ok(()), |fact| write!(f, "\n    {:<13}{fact}", format!("{label}:")))?;
        }
        Ok(())
    }
}

/// A server's own question, marked so that it cannot pass for one of ours.
pub fn quote_server(server: &str, message: &str) -> String {
    let lines = message.split('\n').flat_map(|line| arguments::folded("", &text::visible(line)));
    let quoted: String = lines.map(|line| format!("\n    | {line}")).collect();
    format!(
        "The server \"{server}\" asks you this. It is not a confirm, and your answer goes to that server.\n{quoted}"
    )
}
