//! What a test can make the mock do. Every field is optional.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

pub type Raw = Box<RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    pub era: Era,
    /// What a legacy server does with `server/discover`.
    pub on_discover: OnDiscover,
    /// The revision that `initialize` is answered with. By default, the one asked for.
    pub version: Option<String>,
    pub instructions: Option<String>,
    /// By default `echo`, which returns its arguments, and `do`, which runs the `steps` in them.
    pub tools: Option<Vec<Raw>>,
    /// Listed only to a client that declares a capability.
    pub tools_for_capable_clients: Vec<Raw>,
    pub prompts: Vec<Raw>,
    pub templates: Vec<Raw>,
    pub resources: Vec<Raw>,
    pub page_size: Option<usize>,
    pub last_cursor: LastCursor,
    /// Run before the first message is read.
    pub start: Vec<Step>,
    /// Run for a tool of this name, or else for a method of this name.
    pub on: BTreeMap<String, Vec<Step>>,
    /// Finish each request before reading the next. Otherwise each gets a thread, and a burst of
    /// them can outgrow a memory cap.
    pub serial: bool,
    /// Ignore the end of stdin and SIGTERM.
    pub stubborn: bool,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Era {
    #[default]
    Legacy,
    Modern,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDiscover {
    #[default]
    Refuse,
    Ignore,
    Exit,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastCursor {
    #[default]
    Absent,
    Null,
    /// An empty cursor, which leads to the first page again.
    Empty,
    /// Every page names the second one.
    Stuck,
    Endless,
}

/// Unless a step replies, the result is the text that the steps gathered.
/// A relative path starts at the mock's folder.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Text(String),
    /// Gathers a file's text, or the error.
    Read(String),
    /// Gathers a variable's value.
    Env(String),
    /// Gathers what a program prints.
    Run(Vec<String>),
    /// Gathers the client's response to a request with this method and id.
    Ask(String, Raw),
    /// Gathers the client's response to an `elicitation/create` with these params.
    Elicit(Raw),
    /// Gathers this text so many times.
    Repeat(String, usize),
    /// Written as it is, with `$ID` and `$TOKEN` standing for the request's id and progress token.
    Stdout(String),
    /// Written so many times.
    Stderr(String, usize),
    /// Writes what was gathered to stderr.
    StderrGathered,
    /// Sends this notification until the process ends.
    Flood(Raw),
    Notify(String, Raw),
    Sleep(f64),
    Touch(String),
    WaitFor(String),
    Exit(i32),
    Reply(Raw),
    Error(Raw),
    NoReply,
}
