//! A status line on the terminal, in which routine messages replace one another.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use crate::base::text;
use crate::os::Locked;

/// The line is redrawn with a carriage return, so it must not wrap on a terminal of 80 columns.
const WIDTH: usize = 76;

struct Line {
    heading: String,
    is_drawn: bool,
}

static LINE: Mutex<Option<Line>> = Mutex::new(None);

/// While this exists, and stderr is a terminal, routine messages go to the status line.
pub struct Progress(());

impl Progress {
    /// Starts the step at `index`, of `total` steps.
    pub fn of(index: usize, total: usize, subject: &str) -> Self {
        let heading = format!("[{}/{total}]", index + 1);
        *LINE.locked() = io::stderr().is_terminal().then_some(Line { heading, is_drawn: false });
        show(subject);
        Self(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        erase();
        *LINE.locked() = None;
    }
}

/// Puts a message in the status line. Returns false if there is no such line.
pub fn show(message: &str) -> bool {
    let mut line = LINE.locked();
    let Some(line) = &mut *line else { return false };
    line.is_drawn = true;
    let whole = text::printable(&format!("{} {}", line.heading, text::one_line(message)));
    draw(&text::clip(&whole, WIDTH - 1));
    true
}

/// Blanks the status line, so that other output starts on a clean one.
pub(super) fn erase() {
    if LINE.locked().as_mut().is_some_and(|line| std::mem::take(&mut line.is_drawn)) {
        draw("");
    }
}

fn draw(text: &str) {
    let _ = io::stderr().write_all(format!("{text:WIDTH$}\r").as_bytes());
}
