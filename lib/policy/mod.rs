//! What a server is allowed, as data: the config, the lock, the spec and the events of a step.

pub mod config;
pub mod events;
pub mod flags;
pub mod hosts;
pub mod lock;
pub mod managed;
pub mod mounts;
pub mod spec;
pub mod suffixes;
pub mod system_paths;
pub mod workspaces;
