//! `mcp-bind`.

mod bindings;
mod list;
mod questions;
mod values;

pub use bindings::{GrantArgs, RevokeArgs, grant, revoke};
pub use list::list;
pub use questions::{check, resolve};
pub use values::{RemoveArgs, SetArgs, remove, set};
