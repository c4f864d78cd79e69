//! What the person is told when a stand-in does not work, with the command that mends it.

use super::key::Key;
use crate::base::net::Host;
use crate::policy::config::Position;

/// How to give the server the key itself.
pub fn real_key(server: &str, key: &Key) -> String {
    let name = &key.credential.name;
    format!("`mcp-trust allow {server} --real-key {name}` gives it the key (stand_in = false)")
}

/// For a stand-in in `place`, which is at `position` if a binding could name that.
pub fn stray(
    server: &str,
    key: &Key,
    host: &Host,
    place: &str,
    position: Option<Position>,
) -> String {
    let (name, class) = (&key.credential.name, key.credential.class());
    // The server chose the position's name, which may hold characters that a shell acts on.
    let bind = position.map(|position| {
        let position = crate::base::text::shell_line([position.to_string()]);
        format!(
            "`mcp-bind grant {class} {host} --position {position} && mcp-trust approve {server}` \
             swaps it there, or "
        )
    });
    format!(
        "it put the stand-in for `{name}` in {place} to {host}, where it is not swapped for the key; \
         if the host needs it, {}{}",
        bind.unwrap_or_default(),
        real_key(server, key)
    )
}
