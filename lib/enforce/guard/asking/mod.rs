//! Asking the person about a call or a further grant. Whatever is not a clear yes is a no.

mod channels;
mod outcome;
mod review;

pub use channels::elicit;
pub use outcome::{Asker, NOBODY_TO_ASK};
pub use review::ReviewAsker;
