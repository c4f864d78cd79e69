//! Files of variables. Editors and container engines read the same line differently.

use anyhow::{Context, Result, ensure};

use crate::tools::import::foreign::Variables;

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// For `envFile`: quotes enclose a value, and a `#` outside them starts a comment.
    Editor,
    /// For `--env-file`: a value is all that follows `=`. A bare name gets what the function gives.
    Engine(&'a dyn Fn(&str) -> String),
}

/// Parses the file. An error gives the line's number but not its text, which may hold a key.
pub fn parse(text: &str, reader: Reader) -> Result<Variables> {
    // With bare carriage returns, the whole file would be read as one value or comment.
    ensure!(
        !text.lines().any(|line| line.trim().contains('\r')),
        "its lines end in a carriage return alone; save it with LF or CRLF"
    );
    let variable = |(index, line): (usize, &str)| {
        let pair = match (reader, line.split_once('=')) {
            (Reader::Editor, pair) => pair.and_then(|(name, value)| {
                Some((name.strip_prefix("export ").unwrap_or(name).trim(), unquoted(value.trim())?))
            }),
            (Reader::Engine(_), Some((name, value))) => Some((name, value.to_owned())),
            (Reader::Engine(passed), None) => Some((line, passed(line))),
        };
        let pair = pair.filter(|(name, _)| crate::policy::config::is_variable_name(name));
        let (name, value) =
            pair.with_context(|| format!("line {} is not NAME=VALUE", index + 1))?;
        Ok((name.to_owned(), value))
    };
    let lines = text.lines().map(str::trim_start).enumerate();
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(variable).collect()
}

fn unquoted(value: &str) -> Option<String> {
    let Some(quote) = value.chars().next().filter(|first| "\"'`".contains(*first)) else {
        return Some(value.split('#').next()?.trim_end().to_owned());
    };
    let rest = &value[1..];
    let closes = |at: &usize| {
        let after = rest[at + 1..].trim_start();
        !rest[..*at].ends_with('\\') && (after.is_empty() || after.starts_with('#'))
    };
    let inside = &rest[..rest.match_indices(quote).map(|(at, _)| at).find(closes)?];
    Some(match quote {
        '"' => inside.replace("\\n", "\n").replace("\\r", "\r"),
        _ => inside.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str, reader: Reader) -> Vec<String> {
        parse(text, reader).unwrap().into_values().collect()
    }

    #[test]
    fn an_editor_takes_quotes_and_comments_away() {
        let text = "export A = \"x # y\" # not \"this\"\r\n# c\nB='a\\nb'\nC=\"a\\nb\"\nD=calm # x";
        assert_eq!(values(text, Reader::Editor), ["x # y", "a\\nb", "a\nb", "calm"]);
        let error = parse("\nA=\"open", Reader::Editor).unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not NAME=VALUE");
    }

    #[test]
    fn lone_carriage_returns_are_named() {
        let error = parse("# settings\rA=1\r", Reader::Editor).unwrap_err();
        assert!(error.to_string().contains("carriage return alone"));
    }

    #[test]
    fn an_engine_takes_the_value_as_it_stands() {
        let passed = |name: &str| format!("outer {name}");
        let text = "  A=pass #word \r\n# c\nB=\"quoted\"\nC\n";
        assert_eq!(values(text, Reader::Engine(&passed)), ["pass #word ", "\"quoted\"", "outer C"]);
    }
}
