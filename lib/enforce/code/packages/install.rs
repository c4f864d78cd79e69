//! One installed tree: `packages/ID/tree` in the data folder, with a receipt beside it.
//!
//! The lock's hashes are of archives, and what they unpack to differs by platform. So the receipt
//! holds the hash of the files as they were installed here.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::interpreter::{Interpreter, name_in_image};
use super::programs::{Program, Programs};
use super::pypi;
use crate::base::places::Places;
use crate::base::{digest, text};
use crate::enforce::code::integrity::MOST_LINES;
use crate::enforce::code::toolchain::utf8;
use crate::enforce::code::tree::{self, Listing, Tree};
use crate::enforce::code::{Depth, Launch, records};
use crate::policy::config::{Entry, Package, Registry};
use crate::policy::lock::Code;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub package: Package,
    pub interpreter: Interpreter,
    pub in_image: bool,
    programs: Programs,
    hash: String,
}

impl Receipt {
    pub fn has_lost_its_interpreter(&self) -> bool {
        !self.in_image && !self.interpreter.path.is_file()
    }
}

pub struct Install {
    pub folder: PathBuf,
}

impl Install {
    /// The install folder for this code. Entries that install the same files share it, and a new
    /// version gets a new one.
    pub fn of(places: &Places, entry: &Entry, code: &Code) -> Result<Self> {
        let identity = serde_json::to_vec(&(code, &entry.base_image, entry.build))?;
        Ok(Self { folder: places.data.join("packages").join(digest::file_name_for(identity)) })
    }

    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Reads the receipt, or returns `None` if the package is not installed.
    pub fn receipt(&self) -> Result<Option<Receipt>> {
        let receipt = records::load(&self.folder.join("receipt.json"))?;
        Ok(receipt.filter(|_| self.tree().is_dir()))
    }

    /// Takes a shared lock that marks the install as in use. Returns `None` if it does not exist.
    ///
    /// The lock is on the folder above the tree, which no server can open.
    pub fn hold(&self) -> Result<Option<File>> {
        match File::open(&self.folder).and_then(|folder| folder.lock_shared().map(|()| folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            held => {
                held.map(Some).with_context(|| format!("cannot lock {}", self.folder.display()))
            }
        }
    }

    /// Takes an exclusive lock, so that no server starts from the install. Returns `None` if one is
    /// running.
    pub fn claim(&self) -> Result<Option<File>> {
        let failure = || format!("cannot lock {}", self.folder.display());
        let folder = File::open(&self.folder).with_context(failure)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(failure),
        }
    }

    fn files(&self) -> Tree {
        Tree::whole(self.tree(), self.folder.join("statuses"))
    }

    /// Finishes an install by fixing its modes, hashing its files and writing the receipt.
    pub fn seal(
        &self,
        package: &Package,
        interpreter: Interpreter,
        in_image: bool,
        programs: Programs,
    ) -> Result<()> {
        make_readable(&self.tree())?;
        for program in programs.values() {
            fs::set_permissions(self.tree().join(&program.file), Permissions::from_mode(0o755))?;
        }
        let hash = self.files().hash(Depth::Full)?;
        records::save(&self.folder.join("listing.json"), &self.files().last_listing())?;
        let receipt = Receipt { package: package.clone(), interpreter, in_image, programs, hash };
        records::save(&self.folder.join("receipt.json"), &receipt)
    }

    /// Lists the files that changed since the install, or returns `None` if it is intact.
    pub fn changes(&self, receipt: &Receipt, depth: Depth) -> Result<Option<Vec<String>>> {
        if self.files().hash(depth)? == receipt.hash {
            return Ok(None);
        }
        let installed = records::load::<Listing>(&self.folder.join("listing.json"))?;
        let listings = installed.zip(self.files().last_listing());
        let named = listings.map(|(old, new)| tree::differences(&old, &new, MOST_LINES));
        Ok(Some(named.unwrap_or_default()))
    }

    /// Works out how to start the package. `command` is empty, or one of its programs with
    /// arguments.
    pub fn launch(&self, receipt: &Receipt, command: &[String]) -> Result<Launch> {
        let (tree, registry) = (self.tree(), receipt.package.registry);
        let mut launch = Launch::default();
        launch.show(&tree);
        let interpreter = if receipt.in_image {
            name_in_image(registry).to_owned()
        } else {
            launch.show_program(&receipt.interpreter.path)?
        };
        let mut interpreter = vec![interpreter];
        if registry == Registry::Pypi {
            // No `site`, so no `.pth` file and none of the interpreter's own packages.
            interpreter.extend(["-S".to_owned(), "-B".to_owned()]);
            launch.env.push(("PYTHONPATH".into(), utf8(&tree)?));
            launch.env.push(("PYTHONSAFEPATH".into(), "1".into()));
            // FastMCP would ask PyPI for a newer release at each start, and the tree is pinned.
            if tree.join("fastmcp").is_dir() {
                launch.env.push(("FASTMCP_CHECK_FOR_UPDATES".into(), "off".into()));
            }
        }

        let (name, words) = command.split_first().map_or((None, command), |(a, b)| (Some(a), b));
        if registry == Registry::Pypi && name.is_some_and(|name| name == "python") {
            launch.argv = interpreter;
        } else {
            let program = choose(receipt, name)?;
            if let Some(options) = &program.interpreter_options {
                launch.argv = [&interpreter[..], options].concat();
            }
            launch.argv.push(utf8(&tree.join(&program.file))?);
        }
        launch.argv.extend_from_slice(words);
        Ok(launch)
    }
}

/// Picks a program as npx and uvx do: the one named, else the only one, else the one with the
/// package's name.
fn choose<'a>(receipt: &'a Receipt, name: Option<&String>) -> Result<&'a Program> {
    let Receipt { package, programs, .. } = receipt;
    let own_name = pypi::plain_name(package.name.rsplit('/').next().unwrap_or_default());
    let first = programs.values().next();
    let chosen = match name {
        Some(name) => programs.get(name),
        None if programs.values().all(|program| Some(program) == first) => first,
        None => programs.iter().find(|(name, _)| pypi::plain_name(name) == own_name).map(|it| it.1),
    };
    let names: Vec<_> = programs.keys().map(|name| text::excerpt(name)).collect();
    match (chosen, names.first()) {
        (Some(program), _) => Ok(program),
        (None, Some(example)) => bail!(
            "the programs of {package} are {}; pick one with `--command {example}`, \
             or command = [\"{example}\"] in the entry",
            names.join(", ")
        ),
        (None, None) if package.registry == Registry::Pypi => {
            bail!("{package} has no program; to run a module, give `--command 'python -m MODULE'`")
        }
        (None, None) => bail!("{package} has no program, so it is a library and not a server"),
    }
}

/// Makes the tree world-readable, since a container may run as another user and the umask may be
/// strict. The folder above the tree keeps other users out.
fn make_readable(tree: &Path) -> Result<()> {
    let mut paths = vec![tree.to_owned()];
    while let Some(path) = paths.pop() {
        let mut visit = || -> std::io::Result<()> {
            let status = path.symlink_metadata()?;
            let mode = if status.is_dir() || status.mode() & 0o100 != 0 { 0o755 } else { 0o644 };
            if !status.is_symlink() && status.mode() & 0o7777 != mode {
                fs::set_permissions(&path, Permissions::from_mode(mode))?;
            }
            if status.is_dir() {
                fs::read_dir(&path)?.try_for_each(|child| child.map(|it| paths.push(it.path())))?;
            }
            Ok(())
        };
        visit().with_context(|| path.display().to_string())?;
    }
    Ok(())
}

/// Every config that has pulled into this data folder, since they share its installs.
pub fn known_configs(places: &Places) -> Result<BTreeSet<PathBuf>> {
    let fix = "remove it, and run `mcp-trust pull` with each config before `mcp-sweep --packages`";
    records::load_or_refuse(&places.data.join("code/configs"), fix)
}

pub fn note_config(places: &Places) -> Result<()> {
    let mut configs = known_configs(places)?;
    if configs.insert(places.config.clone()) {
        records::save(&places.data.join("code/configs"), &configs)?;
    }
    Ok(())
}
