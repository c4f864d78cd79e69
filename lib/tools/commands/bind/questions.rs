//! `mcp-bind resolve` and `check`: lines in, verdicts out. Neither reads a secret.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::base::cli::{Exit, output};
use crate::base::input_limits::{self, KIB, describe_bytes};
use crate::base::secrets::hide_shapes;
use crate::base::{files, text};
use crate::enforce::credentials::{self, Question, Verdict};
use crate::policy::config::Config;
use crate::policy::events::Event;
use crate::policy::flags::PlaceArgs;
use crate::policy::spec::Spec;

pub fn resolve() -> Result<Exit> {
    let input = files::read_input("-".as_ref(), input_limits::LOCK_BYTES)?;
    let mut specs: Vec<&str> = input.lines().filter(|line| !line.trim().is_empty()).collect();
    ensure!(!specs.is_empty(), "no spec on standard input; `mcp-trust show NAME` prints one");
    if specs[0].trim() == "{" {
        specs = vec![&input];
    }
    let mut all_allowed = true;
    for spec in specs {
        let mut spec = Spec::parse(spec).context("the spec on standard input")?;
        spec.verdicts = credentials::verdicts(&spec, &spec.bindings);
        for verdict in &spec.verdicts {
            if let Event::BindingChecked { server, allowed: false, reason, .. } = verdict {
                output::say(format_args!("{server}: {reason}"));
                all_allowed = false;
            }
        }
        output::print_json(&spec)?;
    }
    Ok(Exit::yes_if(all_allowed))
}

/// Answers each question as it arrives, so that another program can ask interactively.
pub fn check(places: &PlaceArgs) -> Result<Exit> {
    const LINE_BYTES: usize = 64 * KIB;
    let bindings = Config::load(&places.find()?.config)?.bindings;
    let mut input = io::stdin().lock();
    let (mut any_refused, mut any_malformed) = (false, false);
    for number in 1.. {
        let mut line = Vec::new();
        match input.by_ref().take(LINE_BYTES as u64).read_until(b'\n', &mut line)? {
            0 => break,
            LINE_BYTES => {
                bail!("line {number} is over the limit of {}", describe_bytes(LINE_BYTES))
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let verdict = match parse_question(line) {
            Ok(question) => question.answer(&bindings),
            Err(error) => {
                any_malformed = true;
                let reason = format!("line {number} is not a question: {error:#}");
                output::say(&reason);
                Verdict { allowed: false, reason }
            }
        };
        any_refused |= !verdict.allowed;
        output::print_json(&verdict)?;
    }
    Ok(if any_malformed { Exit::CouldNotTell } else { Exit::yes_if(!any_refused) })
}

fn parse_question(line: Vec<u8>) -> Result<Question> {
    serde_json::from_str(&files::decode(line)?)
        .map_err(|error| anyhow!(text::excerpt(&hide_shapes(&error.to_string()))))
}
