//! Parsing the placeholders that clients use, such as `${V}`, `${V:-x}`, `${env:V}`,
//! `${input:id}` and OpenCode's `{env:V}`.

use crate::policy::config::is_variable_name;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Workspace,
    Home,
    /// The folder of the plugin or extension that the entry came with.
    Plugin,
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
    /// What VS Code asks the user for.
    Input(&'a str),
    File(&'a str),
    Unknown,
}

/// Splits text into literals and placeholders, each with its source text. With `bare`, `$V` counts
/// too.
pub fn pieces(text: &str, bare: bool) -> Vec<(Piece<'_>, &str)> {
    let mut pieces = Vec::new();
    let (mut done, mut from) = (0, 0);
    while let Some(start) = text[from..].find(['$', '{']).map(|at| from + at) {
        from = start + 1;
        let rest = &text[from..];
        let found =
            if text[start..].starts_with('$') { placeholder(rest, bare) } else { unmarked(rest) };
        let Some((piece, length)) = found else { continue };
        from += length;
        pieces.push((Piece::Text(&text[done..start]), &text[done..start]));
        pieces.push((piece, &text[start..from]));
        done = from;
    }
    pieces.push((Piece::Text(&text[done..]), &text[done..]));
    pieces.retain(|(_, written)| !written.is_empty());
    pieces
}

/// What follows a `{` that has no `$` before it, and how long it is.
fn unmarked(rest: &str) -> Option<(Piece<'_>, usize)> {
    let kind = ["env:", "file:"].into_iter().find(|kind| rest.starts_with(kind))?;
    let (name, _) = rest[kind.len()..].split_once('}')?;
    let piece = if kind == "env:" { variable(name, None) } else { Piece::File(name) };
    Some((piece, kind.len() + name.len() + 1))
}

/// What follows a `$`, and how long it is.
fn placeholder(rest: &str, bare: bool) -> Option<(Piece<'_>, usize)> {
    let Some(braced) = rest.strip_prefix('{') else {
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        return (bare && is_variable_name(name)).then(|| (variable(name, None), name.len()));
    };
    let (inside, _) = braced.split_once('}')?;
    let piece = match (inside, inside.split_once(':')) {
        ("workspaceFolder" | "workspaceRoot" | "workspacePath" | "cwd", _) => Piece::Workspace,
        ("CLAUDE_PLUGIN_ROOT" | "extensionPath", _) => Piece::Plugin,
        ("workspaceFolderBasename" | "file" | "execPath", _) => Piece::Unknown,
        ("userHome", _) => Piece::Home,
        ("pathSeparator" | "/", _) => Piece::Text("/"),
        (_, Some(("env", name))) => variable(name, None),
        (_, Some(("input", id))) => Piece::Input(id),
        (_, Some(("file", path))) => Piece::File(path),
        (_, Some((name, rest))) if rest.starts_with('-') => variable(name, Some(&rest[1..])),
        (name, _) => variable(name, None),
    };
    Some((piece, inside.len() + 2))
}

fn variable<'a>(name: &'a str, default: Option<&'a str>) -> Piece<'a> {
    match name {
        "HOME" => Piece::Home,
        "PWD" | "CLAUDE_PROJECT_DIR" => Piece::Workspace,
        _ if is_variable_name(name) => Piece::Variable { name, default },
        _ => Piece::Unknown,
    }
}

/// The variable in which a wrapped entry hands on the answer to `${input:id}`.
pub fn variable_for_input(id: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    format!("MCP_INPUT_{}", id.chars().map(plain).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_of_any_text_spell_it_again() {
        let parts = ["$", "{", "}", "${", "env:", "input:", ":-", "A", "é", "HOME", " "];
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..2000 {
            let text: String = (0..8).map(|_| random.choice(parts).unwrap()).collect();
            let spelled: String = pieces(&text, random.bool()).iter().map(|it| it.1).collect();
            assert_eq!(spelled, text);
        }
    }

    #[test]
    fn a_bare_dollar_is_text_unless_the_client_expands_it() {
        assert_eq!(pieces("pa$s", false), [(Piece::Text("pa$s"), "pa$s")]);
        assert_eq!(pieces("$s", true)[0].0, Piece::Variable { name: "s", default: None });
    }
}
