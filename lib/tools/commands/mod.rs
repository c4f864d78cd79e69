//! One module per command: the calls that its file in `bin/` makes.

pub mod apparmor;
mod approve;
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
mod join;
mod outdated;
pub mod prove;
pub mod run;
pub mod session;
pub mod sweep;
pub mod trust;
