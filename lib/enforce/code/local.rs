//! Code that is already on this machine: a `path` folder, or one installed program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::finder::Finder;
use super::toolchain::utf8;
use super::tree::{self, Listing, Tree};
use super::{Depth, Launch, MOST_LINES, State, records};
use crate::base::places::{self, Places};
use crate::base::{digest, text};
use crate::policy::lock::Code;
use crate::policy::spec::Spec;

const INTERPRETERS: [&str; 9] =
    ["node", "nodejs", "python", "sh", "bash", "ruby", "perl", "php", "bun"];

/// A local server: how it starts, and the folder or file that is pinned.
pub struct Local {
    pub launch: Launch,
    pub pinned: PathBuf,
    is_folder: bool,
}

impl Local {
    pub fn of(spec: &Spec, finder: &mut Finder) -> Result<Self> {
        match &spec.entry.path {
            Some(written) => Self::of_folder(spec, code_folder(&spec.places, written)?, finder),
            None => Self::of_program(spec, finder),
        }
    }

    /// Words of `command` that name a file of the folder are made absolute, since a server does
    /// not start in its code's folder.
    fn of_folder(spec: &Spec, folder: PathBuf, finder: &mut Finder) -> Result<Self> {
        let (program, words) = spec.entry.command.split_first().context("no `command`")?;
        let mut launch = Launch::default();
        launch.show(&folder);
        let own = |word: &str| Some(folder.join(word)).filter(|file| file.is_file());
        let own = |word: &str| own(word).map(|file| file.components().collect::<PathBuf>());
        let program = match own(program) {
            Some(file) => utf8(&file)?,
            None if program.contains('/') && !program.starts_with('~') => {
                utf8(&folder.join(program))?
            }
            None => program_name(&spec.places, program)?,
        };
        if spec.entry.base_image.is_some() {
            launch.argv.push(program);
        } else {
            launch.run(&finder.find(&program, None)?, finder)?;
        }
        for word in words {
            launch.argv.push(own(word).map_or_else(|| Ok(word.clone()), |file| utf8(&file))?);
        }
        // `__pycache__` is not pinned, so Python must not load it.
        launch.env.push(("PYTHONPYCACHEPREFIX".into(), "${home}/.cache/pycache".into()));
        launch.env.push(("PYTHONNOUSERSITE".into(), "1".into()));
        if words.iter().any(|word| word == "-m") {
            launch.env.push(("PYTHONPATH".into(), utf8(&folder)?));
        }
        Ok(Self { launch, pinned: folder, is_folder: true })
    }

    /// Of `node /srv/main.js` it is the script that is pinned, as an interpreter never is.
    fn of_program(spec: &Spec, finder: &mut Finder) -> Result<Self> {
        let (name, words) = spec.entry.command.split_first().context("no `command`")?;
        let program = finder.find(&program_name(&spec.places, name)?, None)?;
        let mut launch = Launch::default();
        let mut pinned = program.canonicalize()?;
        if spec.entry.base_image.is_some() {
            launch.read_only.push(pinned.clone());
            launch.argv.push(utf8(&pinned)?);
        } else {
            launch.run(&program, finder)?;
        }
        launch.argv.extend_from_slice(words);

        if let Some(script) = script_of(&program, words.iter().chain(&spec.entry.args))? {
            launch.show(script);
            pinned = script.canonicalize()?;
        }
        Ok(Self { launch, pinned, is_folder: false })
    }

    fn tree(&self, places: &Places) -> Tree {
        Tree::of_project(self.pinned.clone(), places)
    }

    fn code(&self, places: &Places, depth: Depth) -> Result<Code> {
        let hash = self.tree(places).hash(depth)?;
        Ok(if self.is_folder { Code::Folder { hash } } else { Code::Program { hash } })
    }

    /// The code as it is now. A folder's listing is kept, so that a later change can be named.
    pub fn pin(&self, places: &Places) -> Result<Code> {
        let code = self.code(places, Depth::Full)?;
        if let (Code::Folder { hash }, Some(listing)) = (&code, self.tree(places).last_listing()) {
            records::save(&listing_file(places, hash), &listing)?;
        }
        Ok(code)
    }

    pub fn check(&self, places: &Places, approved: &Code, depth: Depth) -> Result<State> {
        if self.code(places, depth)? == *approved {
            return Ok(State::Same);
        }
        let kind = if self.is_folder { "folder" } else { "program" };
        let mut lines =
            vec![format!("the {kind} {} is not the approved one", self.pinned.display())];
        if let Code::Folder { hash } = approved
            && self.is_folder
            && let Some(old) = records::load::<Listing>(&listing_file(places, hash))?
            && let Some(new) = self.tree(places).last_listing()
        {
            lines.extend(tree::differences(&old, &new, MOST_LINES));
        }
        Ok(State::Differs(lines))
    }
}

/// The file that an interpreter is told to run. Code that is written out in the entry is pinned
/// with its grants, and anything else would not be pinned at all.
fn script_of<'a>(
    program: &Path,
    words: impl Iterator<Item = &'a String>,
) -> Result<Option<&'a Path>> {
    let inline: &[&str] = match program.to_string_lossy() {
        _ if !is_interpreter(program) => return Ok(None),
        name if name.ends_with("sh") => &["-c", "-ec"],
        _ => &["-c", "-e", "-p", "--eval"],
    };
    let mut words = words.skip_while(|word| *word == "run" && program.ends_with("bun"));
    match words.find(|word| inline.contains(&word.as_str()) || !word.starts_with('-')) {
        Some(word) if !word.starts_with('-') => {
            let script = Path::new(word);
            ensure!(
                script.is_absolute() && script.is_file(),
                "`{}` is not a file's absolute path, so what {} would run cannot be pinned; name \
                 the script so, or give its folder (for a module, its environment) as `path`",
                text::excerpt(word),
                program.display()
            );
            Ok(Some(script))
        }
        _ => Ok(None),
    }
}

fn listing_file(places: &Places, hash: &str) -> PathBuf {
    places.data.join("code/listings").join(digest::file_name_for(hash))
}

fn program_name(places: &Places, written: &str) -> Result<String> {
    if written.contains('/') { utf8(&places.configured_path(written)?) } else { Ok(written.into()) }
}

pub fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// The server sees all of this folder, so it must not hold the home or the data folder.
fn code_folder(places: &Places, written: &str) -> Result<PathBuf> {
    let shown = text::excerpt(written);
    let folder = places.configured_path(written)?;
    let folder =
        folder.canonicalize().with_context(|| format!("the `path` {}", folder.display()))?;
    ensure!(folder.is_dir(), "the `path` {shown} is not a folder; a single file is a `command`");
    for (private, name) in [(places::home()?, "home"), (places.data.clone(), "data folder")] {
        ensure!(
            !private.canonicalize().unwrap_or(private).starts_with(&folder),
            "the `path` {shown} holds the {name}, and a server sees all of its code's folder; \
             give the code a folder of its own"
        );
    }
    Ok(folder)
}
