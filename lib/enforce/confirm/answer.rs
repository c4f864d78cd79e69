//! What a person can answer, the form in which a client is asked, and how long an answer is awaited.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;

use crate::base::json::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Yes,
    /// Yes, and the grant is to be written to the config and the lock.
    Always,
    No,
    TimedOut,
    Failed,
    NobodyToAsk,
}

impl Answer {
    pub fn is_yes(self) -> bool {
        matches!(self, Self::Yes | Self::Always)
    }

    /// The line by which `mcp-confirm` gives it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Yes => "yes\n",
            Self::Always => "always\n",
            _ => "no\n",
        }
    }

    /// Reads the result of an `elicitation/create`.
    pub fn of_form(result: &str) -> Self {
        let result = Object::parse(result).unwrap_or_default();
        let is_set = |key| result.object("content").and_then(|it| it.get(key)) == Some("true");
        match result.string("action").as_deref() == Some("accept") && is_set("allow") {
            true if is_set("always") => Self::Always,
            true => Self::Yes,
            false => Self::No,
        }
    }

    /// The result with which a client gives it.
    pub fn to_form(self) -> String {
        let content = json!({"allow": self.is_yes(), "always": self == Self::Always});
        json!({"action": "accept", "content": content}).to_string()
    }
}

/// The answers on offer, beside no.
pub struct Prompt {
    /// What a yes means, such as "Allow this one call".
    pub label: String,
    pub offers_always: bool,
}

impl Prompt {
    /// The params of an `elicitation/create`. `allow` is required, so a client that accepts empty
    /// forms by itself allows nothing.
    pub fn to_form(&self, message: &str) -> String {
        let flag = |title: &str| json!({"type": "boolean", "title": title, "default": false});
        let mut properties = json!({"allow": flag(&self.label)});
        if self.offers_always {
            properties["always"] = flag("Also allow it in later sessions");
        }
        let schema = json!({"type": "object", "properties": properties, "required": ["allow"]});
        json!({"message": message, "requestedSchema": schema}).to_string()
    }

    /// The reverse of `to_form`. `None` for a server's form, to which the guard adds its origin.
    pub fn of_form(params: &Object) -> Option<Self> {
        let schema = params.object("requestedSchema").filter(|_| params.get("_meta").is_none())?;
        let properties = schema.object("properties")?;
        let label = properties.object("allow")?.string("title")?.into_owned();
        Some(Self { label, offers_always: properties.get("always").is_some() })
    }
}

/// How long an answer is worth waiting for: until the time-out, or until it is no longer wanted.
pub struct Wait {
    deadline: Instant,
    is_wanted: Box<dyn Fn() -> bool>,
}

impl Wait {
    pub fn new(timeout: Duration, is_wanted: impl Fn() -> bool + 'static) -> Self {
        Self { deadline: Instant::now() + timeout, is_wanted: Box::new(is_wanted) }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn is_wanted(&self) -> bool {
        (self.is_wanted)()
    }

    /// Calls `look`, which may block for the pause that it is given, until it has an answer.
    pub fn until<T>(&self, mut look: impl FnMut(Duration) -> Option<T>) -> Option<T> {
        while Instant::now() < self.deadline && self.is_wanted() {
            if let Some(answer) = look(Duration::from_millis(100)) {
                return Some(answer);
            }
        }
        None
    }
}
