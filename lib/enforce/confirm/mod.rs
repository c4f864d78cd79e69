//! Confirms: the question, and the channels that carry it to a person.

mod answer;
mod arguments;
mod dialog;
mod program;
mod question;
mod socket;
mod terminal;

pub use answer::{Answer, Prompt, Wait};
pub use dialog::show_dialog;
pub use program::{ask_program, program_command};
pub use question::{Question, Subject, quote_server};
pub use socket::{answer_in_terminal, ask_terminal, is_terminal_waiting};
pub use terminal::Terminal;
