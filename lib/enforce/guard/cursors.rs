//! Cursors of `resources/list`. The client gets a number, so no text passes either way in one.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::refusal::{Check, Refusal};
use crate::base::input_limits::{KIB, MANIFEST_PAGES};
use crate::mcp::protocol::next_id;
use crate::os::Locked;

#[derive(Default)]
pub struct Cursors(Mutex<VecDeque<(String, String)>>);

impl Cursors {
    /// Both are JSON text. Some servers end a list with an empty cursor, for which a number would
    /// send the client round for ever.
    pub fn for_client(&self, servers_cursor: &str) -> Option<String> {
        if servers_cursor.len() > 8 * KIB || servers_cursor == "\"\"" {
            return None;
        }
        let (mut kept, ours) = (self.0.locked(), next_id().to_string());
        kept.truncate(MANIFEST_PAGES);
        kept.push_front((ours.clone(), servers_cursor.to_owned()));
        Some(format!("\"{ours}\""))
    }

    pub fn for_server(&self, clients_cursor: Option<&str>) -> Result<Option<String>, Refusal> {
        let Some(clients_cursor) = clients_cursor else { return Ok(None) };
        let kept = self.0.locked();
        let found = kept.iter().find(|(ours, _)| ours == clients_cursor);
        found
            .map(|(_, theirs)| Some(theirs.clone()))
            .ok_or_else(|| Check::Arguments.refuse("Unknown cursor."))
    }
}
