//! A running `mcp-confirm`. It listens in the user's run folder, which no sandbox can see. A guard
//! connects, writes one question as a line, and reads `yes`, `always` or `no`; hanging up withdraws it.

use std::fs::{self, File};
use std::io::ErrorKind::{ConnectionRefused, NotFound};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

use super::{Answer, Question, Terminal, Wait};
use crate::base::input_limits::MESSAGE_BYTES;
use crate::base::places;
use crate::os;
use crate::os::socket::{bind_unix, connect_unix};

fn socket_path() -> Result<PathBuf> {
    Ok(places::run_folder()?.join("confirm.sock"))
}

pub fn is_terminal_waiting() -> bool {
    socket_path().is_ok_and(|path| connect_unix(&path).is_ok())
}

/// Asks through a running `mcp-confirm`; `None` if there is none.
pub fn ask_terminal(question: &Question, wait: &Wait) -> Result<Option<Answer>> {
    let mut stream = match connect_unix(&socket_path()?) {
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
        stream => stream.context("cannot reach mcp-confirm")?,
    };
    stream.set_write_timeout(wait.deadline().checked_duration_since(Instant::now()))?;
    stream.write_all((serde_json::to_string(question)? + "\n").as_bytes())?;
    let has_answer = |pause| os::fd::wait_readable(stream.as_fd(), Some(pause)).then_some(());
    if wait.until(has_answer).is_none() {
        return Ok(Some(Answer::TimedOut));
    }
    let mut said = [0; 8];
    let length = stream.read(&mut said)?;
    let is_said = |answer: &Answer| answer.word().as_bytes() == &said[..length];
    Ok(Some([Answer::Yes, Answer::Always].into_iter().find(is_said).unwrap_or(Answer::No)))
}

/// Asks each waiting question in turn, until the terminal's input ends.
pub fn answer_in_terminal(mut terminal: Terminal) -> Result<()> {
    let path = socket_path()?;
    let claim = File::create(path.with_extension("lock"))?;
    claim.try_lock().ok().context("another mcp-confirm is already running")?;
    let _ = fs::remove_file(&path);
    let listener =
        bind_unix(&path).with_context(|| format!("cannot listen at {}", path.display()))?;
    terminal.show("Waiting for calls to confirm. Ctrl-D or Ctrl-C ends this.")?;
    while terminal.idle_until(listener.as_fd())? {
        let (mut stream, _) = listener.accept()?;
        let mut line = String::new();
        let read = BufReader::new(&stream).take(2 * MESSAGE_BYTES as u64).read_line(&mut line);
        let (Ok(_), Ok(question)) = (read, serde_json::from_str::<Question>(&line)) else {
            continue;
        };
        let (text, prompt) = (question.to_string(), question.prompt());
        if let Some(answer) = terminal.ask(&text, &prompt, Some(stream.as_fd()))? {
            let _ = stream.write_all(answer.word().as_bytes());
        }
    }
    Ok(fs::remove_file(&path)?)
}
