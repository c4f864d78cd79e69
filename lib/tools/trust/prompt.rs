//! Questions on the terminal. Any answer but a clear yes, and the end of input, mean no.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};

use crate::base::cli::{Refusal, output};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Goes on if `--yes` was given or the user agrees.
pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if !yes && !is_possible() {
        bail!(Refusal(format!(
            "nothing was changed, since there is no terminal to ask \"{question}\"; \
             --yes answers it"
        )));
    }
    if yes || is_yes(&ask(&format!("{question} [y/N]"))?) { Ok(()) } else { Err(declined()) }
}

pub fn ask(question: &str) -> Result<String> {
    output::tell(question);
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        return Err(declined());
    }
    Ok(answer.trim().to_owned())
}

pub fn is_yes(answer: &str) -> bool {
    answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")
}

pub fn declined() -> anyhow::Error {
    Refusal("nothing was approved".to_owned()).into()
}
