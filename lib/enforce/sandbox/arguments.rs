//! Putting keys where an entry refers to them.
//!
//! Every user of a machine can read a process's arguments, also those of one in a sandbox. So Node
//! and Python are started with the references, and a small script swaps them inside the process.

use std::collections::BTreeMap;
use std::path::Path;

use secrecy::ExposeSecret;

use super::control::Program;
use crate::enforce::egress::InlineKey;
use crate::policy::config::references;

/// A JSON object of the arguments to swap. The script takes it out of the environment.
const VARIABLE: &str = "MCP_CONFINE_ARGUMENTS";

/// The name and the text of Node's script, and of Python's.
pub const SCRIPTS: [(&str, &str); 2] = [
    ("arguments.cjs", include_str!("arguments.cjs")),
    ("arguments.py", include_str!("arguments.py")),
];

/// Whether this command can be given an argument that other processes cannot read.
pub fn can_hide(argv: &[String]) -> bool {
    with_script(argv, Path::new("/")).is_some()
}

/// Fills in the program's references. `scripts` is the folder in which it sees [`SCRIPTS`]. The
/// result is false if a real key had to go into its arguments.
#[must_use]
pub fn fill(program: &mut Program, keys: &[InlineKey], scripts: &Path) -> bool {
    let key_named = |name: &str| keys.iter().find(|key| key.name.as_str() == name);
    let filled =
        |word: &str| references::fill(word, |name| Some(key_named(name)?.value.expose_secret()));
    program.env.values_mut().for_each(|value| *value = filled(value));

    let is_secret = |word: &&String| {
        references::find(word).any(|(_, name)| key_named(name).is_some_and(|key| key.is_secret))
    };
    let mut hidden: BTreeMap<_, _> =
        program.argv.iter().filter(is_secret).map(|word| (word.clone(), filled(word))).collect();
    let needs_script = !hidden.is_empty();
    match with_script(&program.argv, scripts).filter(|_| needs_script) {
        Some(argv) => {
            program.argv = argv;
            program.env.insert(VARIABLE.to_owned(), serde_json::json!(hidden).to_string());
        }
        None => hidden.clear(),
    }
    for word in program.argv.iter_mut().filter(|word| !hidden.contains_key(*word)) {
        *word = filled(word);
    }
    !needs_script || !hidden.is_empty()
}

fn with_script(argv: &[String], folder: &Path) -> Option<Vec<String>> {
    let [node, python] = SCRIPTS.map(|(name, _)| folder.join(name).display().to_string());
    let program = Path::new(argv.first()?).file_name()?.to_str()?;
    let (at, added) = match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "node" | "nodejs" => (1, vec!["--require".to_owned(), node]),
        "python" => (python_operand(argv)?, vec![python]),
        _ => return None,
    };
    Some([&argv[..at], &added, &argv[at..]].concat())
}

/// Where Python's own options end, and its script, `-m` or `-c` follows.
fn python_operand(argv: &[String]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match argv.get(at)?.strip_prefix('-') {
            None | Some("m" | "c") => return Some(at),
            Some("W" | "X") => 2,
            Some(joined) if joined.starts_with(['W', 'X']) => 1,
            Some(flags)
                if !flags.is_empty() && flags.chars().all(|c| "bBEIOPqsSuv".contains(c)) =>
            {
                1
            }
            Some(_) => return None,
        };
    }
}
