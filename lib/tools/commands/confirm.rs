//! `mcp-confirm`.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::cli::{Exit, output};
use crate::base::{files, input_limits};
use crate::enforce::confirm::{self, Answer, Terminal};

pub fn in_terminal() -> Result<Exit> {
    let terminal =
        Terminal::open().context("there is no terminal to ask on; --dialog asks on the desktop")?;
    confirm::answer_in_terminal(terminal)?;
    Ok(Exit::Yes)
}

pub fn in_dialog() -> Result<Exit> {
    let question = files::read_input(Path::new("-"), 2 * input_limits::MESSAGE_BYTES)?;
    let question =
        serde_json::from_str(&question).context("standard input is not a guard's question")?;
    let answer = confirm::show_dialog(&question)?;
    if answer == Answer::Always {
        output::print_text(answer.word())?;
    }
    Ok(Exit::yes_if(answer.is_yes()))
}
