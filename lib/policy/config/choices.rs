//! Keys whose value is one of a few words.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($($(#[$about:meta])* $name:ident { $($body:tt)* })+) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($body)* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    )+};
}

choices! {
    #[derive(Default)]
    Runtime { #[default] Auto, Bwrap, Landlock, Podman, Docker, Seatbelt }

    #[derive(Default)]
    Engine { #[default] Auto, Podman, Docker }

    Transport { Container, Sandbox, Http, HostProcess }

    #[derive(Default)]
    Start { #[default] Eager, Lazy }

    #[derive(Default)]
    OnDrift { #[default] WithholdServer, WithholdChanged, Stop }

    /// What happens when one server's text is sent to another's `read` tool.
    #[derive(Default)]
    CrossServer { #[default] Log, Confirm }

    /// In rising order of rights.
    #[derive(Default)]
    Role { Guest, #[default] User, Admin }

    /// In rising order of strictness.
    #[derive(Default)]
    Effect { Read, Write, #[default] Undeclared }

    /// How often a `write` tool is confirmed, in rising order of strictness.
    #[derive(Default)]
    Ask { Never, Session, #[default] Always }

    /// What happens when a server needs a host or a folder that its entry does not list.
    #[derive(Default)]
    OnUnlisted { Ask, #[default] Refuse }

    /// In rising order of rights.
    Access { Read, Write }
}
