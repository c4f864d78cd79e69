//! What the lock says of a server's code. It holds no path of this machine and no registry address.

use serde::{Deserialize, Serialize};

use crate::config::ImageRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Code {
    Image {
        image: ImageRef,
    },
    Folder {
        hash: String,
    },
    Program {
        hash: String,
    },
    /// Someone else runs the code, so there is none to pin.
    Remote,
}
