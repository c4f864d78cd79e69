//! What a sandbox may do with a file, and the Landlock levels at which more is enforced.

use serde::{Deserialize, Serialize};

/// Linux 6.7, from which TCP is covered. The Landlock runtime needs it.
pub const TCP: u32 = 4;
/// Linux 6.12, from which signals and abstract sockets stay inside.
pub const SCOPES: u32 = 6;
/// Linux 7.1, from which sockets in the file system are covered.
pub const SOCKET_FILES: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Right {
    Read,
    /// Reading and writing files that are there, without making or removing any.
    Device,
    Write,
}
