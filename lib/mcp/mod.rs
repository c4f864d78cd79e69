//! The Model Context Protocol: its messages, and the manifest that a server declares.

pub mod manifest;
pub mod protocol;
