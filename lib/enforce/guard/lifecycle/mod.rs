//! The guard's life as a pure state machine: an event goes in, and actions come out.
//!
//! It does no I/O and reads no clock, so every race between a call, a crash, a change of policy and
//! a pin check is an order of events that a test can try.

mod machine;
mod messages;
#[cfg(test)]
mod tests;

pub use machine::Lifecycle;
pub use messages::{Action, End, Event, Fault, Job, Need, Outcome, Status, Waiting};
