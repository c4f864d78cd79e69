//! Code that is already on this machine: a `path` folder, or one installed program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::finder::Finder;
use super::integrity::MOST_LINES;
use super::named::{Named, is_interpreter, named_by};
use super::toolchain::utf8;
use super::tree::{self, Listing, Tree};
use super::{Depth, Integrity, Launch, records};
use crate::base::places::{self, Places};
use crate::base::{digest, files, text};
use crate::policy::config::Glob;
use crate::policy::lock::{Code, Parts};
use crate::policy::spec::Spec;

/// The placeholder hash of a code file that does not exist, so that creating it counts as a change.
const MISSING: &str = "missing";

/// With more names than this at the top of a folder, the lock lists none of them.
const MOST_PARTS: usize = 200;

/// A local server: how it starts, and the folder or file that is pinned.
pub struct Local {
    pub launch: Launch,
    pub pinned: PathBuf,
    is_folder: bool,
    ignored: Vec<Glob>,
    /// The first word of `command`, as it was found.
    pub program: PathBuf,
    /// The paths outside `pinned` that the entry names. Those that are code are pinned too.
    pub named: Vec<Named>,
}

impl Local {
    pub fn of(spec: &Spec, finder: &mut Finder) -> Result<Self> {
        let mut local = match &spec.entry.path {
            Some(written) => Self::of_folder(spec, code_folder(&spec.places, written)?, finder),
            None => Self::of_program(spec, finder),
        }?;
        let argv = &local.launch.argv;
        let words = &argv[argv.len() + 1 - spec.entry.command.len()..];
        let mut named = named_by(spec, words);
        if let Some(script) = bare_script(&local.program, words.iter().chain(&spec.entry.args)) {
            named.retain(|other| other.path != script);
            named.push(Named { real: files::resolved(&script), path: script, is_code: true });
        }
        named.retain(|it| !local.covers(&it.real));
        // Mounting a file on its own also keeps it read-only inside a writable mount.
        if !is_approved_without_loads(spec) {
            let code = named.iter().filter(|it| it.is_code && it.real.is_file());
            code.for_each(|it| local.launch.show(&it.path));
        }
        Ok(Self { named, ..local })
    }

    /// Describes a `path` server. Words of `command` that name a file in the folder are made
    /// absolute, since the server starts in another folder.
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
        let program = if spec.entry.base_image.is_some() {
            launch.argv.push(program.clone());
            PathBuf::from(program)
        } else {
            let found = finder.find(&program, None)?;
            launch.run(&found, finder)?;
            found
        };
        for word in words {
            launch.argv.push(own(word).map_or_else(|| Ok(word.clone()), |file| utf8(&file))?);
        }
        // `__pycache__` is not pinned, so Python must not load it.
        launch.env.push(("PYTHONPYCACHEPREFIX".into(), "${home}/.cache/pycache".into()));
        launch.env.push(("PYTHONNOUSERSITE".into(), "1".into()));
        if words.iter().any(|word| word == "-m") {
            launch.env.push(("PYTHONPATH".into(), utf8(&folder)?));
        }
        Ok(Self {
            launch,
            pinned: folder,
            is_folder: true,
            ignored: spec.entry.ignore.clone(),
            program,
            named: Vec::new(),
        })
    }

    /// Describes a server that is one program. For `node /srv/main.js` it pins the script, never
    /// the interpreter.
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
        Ok(Self {
            launch,
            pinned,
            is_folder: false,
            ignored: Vec::new(),
            program,
            named: Vec::new(),
        })
    }

    fn tree(&self, places: &Places) -> Tree {
        Tree::of_project(self.pinned.clone(), places).ignoring(&self.ignored)
    }

    /// Whether the hash of `pinned` covers this path, which has no links in it.
    pub fn covers(&self, real: &Path) -> bool {
        real.strip_prefix(&self.pinned).is_ok_and(|inside| {
            !inside.starts_with(".git") && !inside.iter().any(|part| part == "__pycache__")
        })
    }

    /// The code files that the entry names outside `pinned`.
    pub fn loads(&self) -> impl Iterator<Item = &Path> {
        self.named.iter().filter(|it| it.is_code).map(|it| it.real.as_path())
    }

    pub fn pinned_files(&self) -> Vec<&Path> {
        (!self.is_folder).then_some(self.pinned.as_path()).into_iter().chain(self.loads()).collect()
    }

    /// The folder's links that lead outside what its hash covers, as of the last hashing.
    pub fn links_out(&self, places: &Places) -> Vec<(PathBuf, PathBuf)> {
        let listing = self.tree(places).last_listing().unwrap_or_default();
        let links = listing.iter().filter(|(_, what)| what.starts_with("link "));
        let links = links.map(|(name, _)| self.pinned.join(tree::path_of(name)));
        let end_of = |link: &Path| {
            let target = files::folder_of(link).join(link.read_link().unwrap_or_default());
            files::resolved(&target)
        };
        links.map(|link| (link.clone(), end_of(&link))).filter(|it| !self.covers(&it.1)).collect()
    }

    fn hashes_of_loads(&self, places: &Places, depth: Depth) -> Result<Vec<String>> {
        let hash = |file: &Path| match file.exists() {
            true => Tree::of_project(file.to_owned(), places).hash(depth),
            false => Ok(MISSING.to_owned()),
        };
        self.loads().map(hash).collect()
    }

    /// Hashes the code as it is now. A folder's listing is saved, so that later changes can be
    /// named.
    pub fn pin(&self, places: &Places) -> Result<Code> {
        let hash = self.tree(places).hash(Depth::Full)?;
        let loads = self.hashes_of_loads(places, Depth::Full)?;
        if !self.is_folder {
            return Ok(Code::Program { hash, loads });
        }
        let mut parts = Listing::new();
        if let Some(listing) = self.tree(places).last_listing() {
            records::save(&listing_file(places, &hash), &listing)?;
            parts = Some(tree::top_level(&listing))
                .filter(|it| it.len() <= MOST_PARTS)
                .unwrap_or(parts);
        }
        Ok(Code::Folder { hash, loads, parts: Parts(parts) })
    }

    pub fn check(&self, places: &Places, approved: &Code, depth: Depth) -> Result<Integrity> {
        let now = self.tree(places).hash(depth)?;
        if let (Code::Folder { hash, loads, .. }, true) | (Code::Program { hash, loads }, false) =
            (approved, self.is_folder)
            && *hash == now
        {
            return self.check_loads(places, loads, depth);
        }
        let kind = if self.is_folder { "folder" } else { "program" };
        let mut lines =
            vec![format!("the {kind} {} is not the approved one", self.pinned.display())];
        if let Code::Folder { hash, parts, .. } = approved
            && self.is_folder
            && let Some(new) = self.tree(places).last_listing()
        {
            match records::load::<Listing>(&listing_file(places, hash))? {
                Some(old) => lines.extend(tree::differences(&old, &new, MOST_LINES)),
                None if parts.is_empty() => {}
                None => {
                    lines.extend(tree::differences(&parts.0, &tree::top_level(&new), MOST_LINES))
                }
            }
        }
        Ok(Integrity::Differs(lines))
    }

    fn check_loads(&self, places: &Places, approved: &[String], depth: Depth) -> Result<Integrity> {
        // A lock of release 0.1.0 has no hashes for these files until the next approval.
        if approved.is_empty() {
            return Ok(Integrity::Same);
        }
        let now = self.hashes_of_loads(places, depth)?;
        if now == approved {
            return Ok(Integrity::Same);
        }
        let is_changed = |(at, _): &(usize, &Path)| approved.get(*at) != now.get(*at);
        let changed = self.loads().enumerate().filter(is_changed).take(MOST_LINES);
        let mut lines: Vec<_> = changed
            .map(|(_, file)| format!("{} is not the approved one", file.display()))
            .collect();
        if lines.is_empty() {
            lines.push("a code file that the entry names is gone".to_owned());
        }
        Ok(Integrity::Differs(lines))
    }
}

/// Whether this same command was approved with no extra files pinned, in which case none is
/// mounted.
fn is_approved_without_loads(Spec { entry, approval, .. }: &Spec) -> bool {
    approval.as_ref().is_some_and(|approval| {
        let old = &approval.grants.entry;
        matches!(&approval.code, Code::Folder { loads, .. } | Code::Program { loads, .. } if loads.is_empty())
            && (&old.command, &old.args, &old.env) == (&entry.command, &entry.args, &entry.env)
    })
}

/// Finds an interpreter's script that has no file extension, as in `node --require a.js /srv/main`.
/// It is the first word that can be neither an option nor an option's value.
fn bare_script<'a>(program: &Path, words: impl Iterator<Item = &'a String>) -> Option<PathBuf> {
    let mut may_be_value = false;
    let mut operands = words.filter(|word| {
        let takes_value = *word == "-r" || word.starts_with("--") && !word.contains('=');
        !std::mem::replace(&mut may_be_value, takes_value) && !word.starts_with('-')
    });
    let script = PathBuf::from(operands.next().filter(|_| is_interpreter(program))?);
    (script.is_absolute() && script.extension().is_none() && script.is_file()).then_some(script)
}

/// Finds the script that an interpreter is told to run. Inline code is pinned with the entry's
/// grants; any other kind of code would not be pinned at all.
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

/// Resolves an entry's `path`. The server sees all of it, so it must not hold the home or the data
/// folder.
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
