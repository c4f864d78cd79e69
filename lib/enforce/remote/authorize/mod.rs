//! The interactive OAuth login. It is the only part of OAuth that involves the user.

mod browser;
mod code;
mod flow;
mod options;
mod probe;

pub use flow::login;
pub use options::LoginOptions;
pub use probe::needs_login;
