//! Sandboxes. A [`view`] of the host becomes a [`plan`], from which a [`runtime`] makes its argv.
//! Inside, [`init`] waits on the [`control`] connection for the word to start the server.

mod control;
mod enclosure;
pub mod init;
mod inquiry;
mod job;
mod limits;
mod network;
mod owner;
mod plan;
mod run_folder;
mod runtime;
mod supervise;
mod view;
mod waiting;
mod watch;

pub use job::{Job, Task};
pub use supervise::{Interrupts, Run};
