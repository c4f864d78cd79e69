//! The subcommands of `mcp-trust`.

pub mod add;
pub mod amend;
pub mod batch;
pub mod client;
pub mod decision;
pub mod defaults;
pub mod dialog;
mod env_files;
pub mod hints;
pub mod join;
mod lazy;
pub mod list;
pub mod outdated;
mod prompt;
pub mod proposal;
pub mod record;
pub mod remove;
pub mod repair;
pub mod review;
pub mod reviewed;
pub mod set;
pub mod tools;
pub mod update;
