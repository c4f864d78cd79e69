//! The named reasons for which a request gets no result from the server.

use serde::{Serialize, Serializer};

/// The check that said no. Clients and the log see its name, so the names are an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Withheld,
    Drift,
    Unchecked,
    NotOffered,
    Arguments,
    Binding,
    Key,
    Marker,
    Provenance,
    Folder,
    Confirm,
    Log,
    /// Nothing forbade the call, but the server died, timed out or could not be started.
    Failed,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub check: Check,
    /// Our own words for the model. They never hold text of the server's.
    pub reason: String,
}

impl Check {
    pub fn name(self) -> &'static str {
        match self {
            Self::Withheld => "withheld",
            Self::Drift => "drift",
            Self::Unchecked => "unchecked",
            Self::NotOffered => "not-offered",
            Self::Arguments => "arguments",
            Self::Binding => "binding",
            Self::Key => "key",
            Self::Marker => "marker",
            Self::Provenance => "provenance",
            Self::Folder => "folder",
            Self::Confirm => "confirm",
            Self::Log => "log",
            Self::Failed => "failed",
        }
    }

    pub fn refuse(self, reason: impl Into<String>) -> Refusal {
        Refusal { check: self, reason: reason.into() }
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}
