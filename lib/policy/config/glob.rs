//! The patterns of `hide` and `ignore`, which read like the lines of a `.gitignore`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use glob::{MatchOptions, Pattern};

use crate::base::text::{excerpt, serde_as_text};

const OPTIONS: MatchOptions = MatchOptions {
    // On a Mac, a program that opens `.env` gets a file that is stored as `.ENV`.
    case_sensitive: !crate::os::IS_MACOS,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// With no slash but a final one it matches a name at any depth, and otherwise a path from the top.
/// A final slash matches only folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glob {
    written: String,
    whole: Pattern,
    /// One pattern for each name of the path. Empty if it matches at any depth.
    steps: Vec<Pattern>,
}

impl Glob {
    pub fn is_anchored(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether it matches this path from the top. The path's parents are not looked at.
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let subject = if self.is_anchored() { Some(path.as_os_str()) } else { path.file_name() };
        (is_folder || !self.written.ends_with('/'))
            && subject.is_some_and(|it| self.whole.matches_with(&it.to_string_lossy(), OPTIONS))
    }

    /// Whether it could match anything below this folder.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let mut names = folder.iter();
        for step in &self.steps {
            match names.next().filter(|_| step.as_str() != "**") {
                Some(name) if step.matches_with(&name.to_string_lossy(), OPTIONS) => {}
                Some(_) => return false,
                None => return true,
            }
        }
        !self.is_anchored()
    }
}

impl FromStr for Glob {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let shown = excerpt(written);
        let steps: Vec<_> = written.split('/').filter(|it| !matches!(*it, "" | ".")).collect();
        // Each of these would silently match nothing, and leave in sight what was to be hidden.
        let slips = [
            (steps.is_empty() || written.contains(char::is_control), "names nothing"),
            (written.trim() != written, "starts or ends with a space; remove that"),
            (written.starts_with('!'), "is an exception, and there are none; narrow the others"),
            (
                written.contains('\\'),
                "has a backslash; write a literal `*`, `?` or `[` in brackets",
            ),
            (written.contains('{') && written.contains(','), "has braces; list each choice"),
            (
                written.starts_with("~/") || written.contains("${") || steps.contains(&".."),
                "leaves its folder; write the path from the folder's top",
            ),
        ];
        if let Some((_, slip)) = slips.iter().find(|(is_so, _)| *is_so) {
            bail!("the glob `{shown}` {slip}");
        }
        let compile = |text: &str| {
            Pattern::new(text).map_err(|error| anyhow!("the glob `{shown}` is bad: {}", error.msg))
        };
        let whole = compile(&steps.join("/"))?;
        let is_anchored = written.trim_end_matches('/').contains('/');
        let steps = steps.into_iter().filter(|_| is_anchored).map(compile);
        Ok(Self { written: written.to_owned(), whole, steps: steps.collect::<Result<_>>()? })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}

serde_as_text!(Glob);
