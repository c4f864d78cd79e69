//! Which notifications a client wants: unasked in the legacy era, by subscription in the modern.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::{Object, ObjectWriter, string};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Tools,
    Prompts,
    Resources,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
        }
    }

    pub fn of_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.method() == method)
    }

    /// The key that asks for it in `subscriptions/listen`.
    pub fn filter_key(self) -> &'static str {
        match self {
            Self::Tools => "toolsListChanged",
            Self::Prompts => "promptsListChanged",
            Self::Resources => "resourcesListChanged",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl Level {
    pub fn of(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn json(self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// One `subscriptions/listen`, or all that a legacy client hears.
#[derive(Default)]
pub(super) struct Interest {
    pub topics: BTreeSet<Topic>,
    pub resources: BTreeSet<String>,
}

impl Interest {
    pub fn of_filter(filter: &Object) -> Self {
        let uris = filter.list("resourceSubscriptions").into_iter().flatten();
        Self {
            topics: Topic::ALL
                .into_iter()
                .filter(|topic| filter.get(topic.filter_key()) == Some("true"))
                .collect(),
            resources: uris.filter_map(string).take(CALLS_IN_FLIGHT).map(String::from).collect(),
        }
    }

    pub fn filter(&self) -> String {
        let mut filter = ObjectWriter::new();
        for topic in &self.topics {
            filter.json(topic.filter_key(), "true");
        }
        if !self.resources.is_empty() {
            filter.json("resourceSubscriptions", &serde_json::json!(self.resources).to_string());
        }
        filter.finish()
    }

    /// Whether a subscription covers `uri`, which may name a part of the subscribed resource.
    pub fn covers(&self, uri: &str) -> bool {
        self.resources.iter().any(|subscribed| uri.starts_with(subscribed))
    }
}
