//! Checking that no line of a log was changed, moved or removed.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::LogFile;
use crate::base::json::Object;
use crate::base::text::count;
use crate::enforce::log::Chain;

#[derive(Default, Serialize)]
pub struct Verification {
    pub intact: bool,
    files: usize,
    lines: usize,
    /// Logs of sessions that are running or were killed. Lines lost from their end cannot be
    /// detected.
    unfinished: usize,
    damage: Vec<Damage>,
}

#[derive(Serialize)]
struct Damage {
    file: PathBuf,
    line: usize,
    problem: &'static str,
}

pub fn verify(files: &[LogFile]) -> Result<Verification> {
    let mut report = Verification { files: files.len(), ..Verification::default() };
    for file in files {
        let (good_lines, problem) = follow(file)?;
        report.lines += good_lines;
        report.unfinished += usize::from(file.is_open);
        let damage = |problem| Damage { file: file.path.clone(), line: good_lines + 1, problem };
        report.damage.extend(problem.map(damage));
    }
    report.intact = report.damage.is_empty();
    Ok(report)
}

/// How many lines are good, and what is wrong with the next.
fn follow(file: &LogFile) -> Result<(usize, Option<&'static str>)> {
    let (mut chain, mut good, mut last) = (Chain::default(), 0, String::new());
    let mut lines = file.lines()?.peekable();
    while let Some(line) = lines.next() {
        let line = line?;
        match chain.follow(line.trim_end_matches(['\r', '\n'])) {
            Some(longer) => (chain, good, last) = (longer, good + 1, line),
            // The session was killed, or is writing, in the middle of this line.
            None if file.is_open && !line.ends_with('\n') && lines.peek().is_none() => break,
            None => {
                let number = Object::parse(&line).ok().and_then(|it| it.get("line")?.parse().ok());
                let problem = match number.is_some_and(|number: usize| number != good + 1) {
                    true => "a line was removed or moved",
                    false => "the line was changed",
                };
                return Ok((good, Some(problem)));
            }
        }
    }
    let has_ended = Object::parse(&last)
        .is_ok_and(|fields| fields.string("event").as_deref() == Some("session.end"));
    Ok((good, (!file.is_open && !has_ended).then_some("lines were removed from the end")))
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Damage { file, line, problem } in &self.damage {
            writeln!(f, "{}:{line}: {problem}", file.display())?;
        }
        let verdict = if self.intact { "intact" } else { "DAMAGED" };
        let (lines, files) = (count(self.lines, "good line"), count(self.files, "file"));
        write!(f, "{verdict}: {lines} in {files}")?;
        if self.unfinished > 0 {
            write!(f, ", {} still running or killed", self.unfinished)?;
        }
        Ok(())
    }
}
