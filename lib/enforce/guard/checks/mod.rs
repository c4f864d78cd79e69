//! The checks that a request passes on its way to the server. `order` runs them.

mod keys;
mod order;
mod outgoing;
mod questions;
mod verdict;

pub use order::{check, check_value};
pub use outgoing::is_offered;
pub use questions::circumstances;
pub use verdict::{Checked, Findings, Verdict};
