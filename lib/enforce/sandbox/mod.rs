//! Sandboxes. A `job` surveys a `view` of the host and makes a `plan` that fits the `abilities` of
//! a `runtime`, which launches an `instance`. Inside, `init` waits on the `control` connection for
//! the command to start the server, and `supervise` follows it to its end.

mod abilities;
pub mod arguments;
mod binder;
pub mod channel;
mod control;
#[cfg(target_os = "linux")]
pub mod init;
pub mod instance;
pub mod job;
pub mod machine;
mod network;
pub mod one_off;
pub mod owner;
pub mod plan;
pub mod resources;
pub mod run_folder;
pub mod runtime;
pub mod seatbelt;
pub mod supervise;
mod systemd;
pub mod view;
mod watch;
