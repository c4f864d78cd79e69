//! Files of variables. Editors and container engines read the same line differently.

use anyhow::{Result, anyhow, ensure};

use crate::base::input_limits::KIB;
use crate::policy::config::is_env_name;
use crate::tools::import::foreign::Variables;
use crate::tools::import::placeholders::{Piece, pieces};

/// The most that Linux lets one variable hold.
const VALUE_BYTES: usize = 128 * KIB;

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// For `envFile` and Node's `--env-file`: the usual dotenv syntax.
    Editor,
    /// For an engine's `--env-file`: a value is all that follows `=`. A bare name gets what the function gives.
    Engine(&'a dyn Fn(&str) -> String),
}

/// Parses the file. An error gives the line's number but not its text, which may hold a key.
pub fn parse(text: &str, reader: Reader, notes: &mut Vec<String>) -> Result<Variables> {
    match reader {
        Reader::Editor => parse_dotenv(text, notes),
        Reader::Engine(passed) => parse_plain(text, passed),
    }
}

fn parse_dotenv(text: &str, notes: &mut Vec<String>) -> Result<Variables> {
    // The parser takes a quote after `=` as opening a value even in a comment.
    let is_disabled = |line: &str| line.trim_start().starts_with('#') && line.contains('=');
    let text = crate::base::files::normalize_line_endings(text);
    let lines: Vec<_> =
        text.lines().map(|line| if is_disabled(line) { "" } else { line }).collect();
    let entries = dotenvor::parse_str(&lines.join("\n")).map_err(|error| match error {
        dotenvor::Error::Parse(at) => anyhow!("line {} is not NAME=VALUE: {}", at.line, at.kind),
        other => other.into(),
    })?;

    let mut variables = Variables::new();
    for dotenvor::Entry { key, value, line, .. } in entries {
        let mut filled = String::new();
        for (piece, written) in pieces(&value, false) {
            match piece {
                Piece::Variable { name, .. } if variables.contains_key(name) => {
                    filled += &variables[name];
                    notes.push(format!("{name} was filled into {key}, from the same file"));
                }
                _ => filled += written,
            }
            ensure!(filled.len() <= VALUE_BYTES, "line {line} is too long for a variable");
        }
        variables.insert(key, filled);
    }
    Ok(variables)
}

fn parse_plain(text: &str, passed: &dyn Fn(&str) -> String) -> Result<Variables> {
    // With bare carriage returns, the whole file would be read as one value or comment.
    ensure!(
        !text.lines().any(|line| line.trim().contains('\r')),
        "its lines end in a carriage return alone; save it with LF or CRLF"
    );
    let variable = |(index, line): (usize, &str)| {
        let (name, value) = match line.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (line, passed(line)),
        };
        ensure!(is_env_name(name), "line {} is not NAME=VALUE", index + 1);
        Ok((name.to_owned(), value))
    };
    let lines = text.lines().map(str::trim_start).enumerate();
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(variable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_takes_the_value_as_it_stands() {
        let passed = |name: &str| format!("outer {name}");
        let text = "  A=pass #word \r\n# c\nB.b=\"quoted\"\nC\n";
        let values: Vec<_> = parse_plain(text, &passed).unwrap().into_values().collect();
        assert_eq!(values, ["pass #word ", "\"quoted\"", "outer C"]);
        let error = parse_plain("# settings\rA=1\r", &passed).unwrap_err();
        assert!(error.to_string().contains("carriage return alone"));
    }
}
