//! Confirms: the question, and the channels that carry it to a person.

mod dialog;
mod program;
mod question;
mod socket;
mod terminal;

use std::time::{Duration, Instant};

use serde::Serialize;

pub use dialog::show_dialog;
pub use program::{ask_program, program_command};
pub use question::{Question, form_response, read_form};
pub use socket::{answer_in_terminal, ask_terminal, is_terminal_waiting};
pub use terminal::Terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Yes,
    No,
    TimedOut,
    Failed,
    NobodyToAsk,
}

impl Answer {
    fn yes_if(allowed: bool) -> Self {
        if allowed { Self::Yes } else { Self::No }
    }
}

/// How long an answer is worth waiting for: until the time-out, or the call's cancellation.
pub struct Wait {
    deadline: Instant,
    is_wanted: Box<dyn Fn() -> bool>,
}

impl Wait {
    pub fn new(timeout: Duration, is_wanted: impl Fn() -> bool + 'static) -> Self {
        Self { deadline: Instant::now() + timeout, is_wanted: Box::new(is_wanted) }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Calls `look`, which may block for the pause that it is given, until it has an answer.
    pub fn until<T>(&self, mut look: impl FnMut(Duration) -> Option<T>) -> Option<T> {
        while Instant::now() < self.deadline && (self.is_wanted)() {
            if let Some(answer) = look(Duration::from_millis(100)) {
                return Some(answer);
            }
        }
        None
    }
}
