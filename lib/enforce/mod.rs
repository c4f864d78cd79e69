//! The code that keeps the promises of the threat model while a server runs.

pub mod approval;
pub mod causes;
pub mod code;
pub mod confirm;
pub mod consent;
pub mod credentials;
pub mod egress;
pub mod guard;
pub mod log;
pub mod managed;
pub mod remote;
pub mod sandbox;
