//! What the person is asked.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Answer;
use crate::base::json::{self, Json, Object};
use crate::base::text::{self, excerpt};
use crate::policy::config::Effect;

/// Arguments are folded this narrow so that no terminal wraps them, which would let their text
/// start a line.
const COLUMNS: usize = 72;

#[derive(Serialize, Deserialize)]
pub struct Question {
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

impl Question {
    /// The params of an `elicitation/create`. The field is required, so a client that accepts
    /// empty forms by itself allows nothing.
    pub fn form(&self) -> String {
        json!({
            "message": self.to_string(),
            "requestedSchema": {
                "type": "object",
                "properties": {"allow": {"type": "boolean", "title": "Allow this one call", "default": false}},
                "required": ["allow"],
            },
        })
        .to_string()
    }

    fn sends(&self) -> String {
        let describe = |class: &String| match class.split_once(':') {
            Some(("credential", class)) => format!("a CREDENTIAL of class {}", excerpt(class)),
            Some(("external", origin)) => {
                format!("TEXT FROM THE SERVER {}", excerpt(origin.trim_start_matches("mcp:")))
            }
            _ => "the arguments".to_owned(),
        };
        self.classes.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// The result of an `elicitation/create`.
pub fn read_form(result: &str) -> Answer {
    let result = Object::parse(result).unwrap_or_default();
    let allow = result.object("content").and_then(|content| content.get("allow"));
    Answer::yes_if(result.string("action").as_deref() == Some("accept") && allow == Some("true"))
}

/// What a client answers to the form.
pub fn form_response(allowed: bool) -> String {
    json!({"action": "accept", "content": {"allow": allowed}}).to_string()
}

/// All of the arguments are shown, each line of them behind a bar. The facts come last, where long
/// arguments cannot push them off the screen. The indent makes it a code block to Markdown.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arguments = serde_json::to_string_pretty(&self.arguments).map_err(|_| fmt::Error)?;
        writeln!(f, "Do you want this third party to see this?\n")?;
        let mut lines = 0;
        for line in json::escape_invisible(&arguments).lines() {
            for piece in fold(line) {
                writeln!(f, "    | {piece}")?;
                lines += 1;
            }
        }
        let effect = self.effect.map(|effect| format!(" ({effect})")).unwrap_or_default();
        let facts = [
            ("Server", Some(excerpt(&self.server))),
            ("Destination", Some(text::one_line(&self.destination).into_owned())),
            ("Tool", Some(format!("{}{effect}", text::one_line(&text::clip(&self.tool, 48))))),
            ("Sends", Some(format!("{} ({} above)", self.sends(), text::count(lines, "line")))),
            ("For", self.actor.as_deref().map(excerpt)),
        ];
        for (label, fact) in facts {
            fact.map_or(Ok(()), |fact| write!(f, "\n    {:<13}{fact}", format!("{label}:")))?;
        }
        Ok(())
    }
}

/// Any character beyond ASCII may be two columns wide.
fn fold(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut columns = 0;
        let end = line.char_indices().find(|(_, c)| {
            columns += if c.is_ascii() { 1 } else { 2 };
            columns > COLUMNS
        });
        let piece;
        (piece, line) = line.split_at(end.map_or(line.len(), |(at, _)| at));
        (!piece.is_empty()).then_some(piece)
    })
}
