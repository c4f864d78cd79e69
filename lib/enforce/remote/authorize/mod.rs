//! The interactive OAuth login. It is the only part of OAuth that involves the user.

mod browser;
mod flow;
mod probe;

pub use flow::{LoginOptions, login};
pub use probe::needs_login;
