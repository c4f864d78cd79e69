//! One module per command: the calls that its file in `bin/` makes.

pub mod apparmor;
pub mod audit;
pub mod bind;
pub mod call;
pub mod confirm;
pub mod egress;
pub mod guard;
pub mod hash;
pub mod http;
pub mod import;
pub mod init;
pub mod prove;
pub mod run;
pub mod session;
mod several;
pub mod sweep;
pub mod trust;
