//! Finding programs by name, and remembering where they were.
//!
//! A desktop client starts its servers with a bare `PATH`, on which nvm, pyenv and uv do not
//! appear. So `mcp-trust` records what the user's shell finds, and a session uses the record.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::records;
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::base::{digest, files};
use crate::policy::spec::Spec;

pub struct Finder {
    file: PathBuf,
    server: String,
    recorded: BTreeMap<String, PathBuf>,
    /// If set, programs are searched for anew, and version managers are asked to resolve their
    /// shims.
    searching: Option<HostPrograms>,
}

impl Finder {
    /// A finder that uses the recorded paths where there are any, and starts no process.
    pub fn recalling(spec: &Spec) -> Result<Self> {
        let fix = format!("`mcp-trust pull {}` writes it anew", spec.in_a_command());
        let recorded = records::load_or_refuse(&Self::file_of(spec), &fix)?;
        Ok(Self::new(spec, recorded, None))
    }

    /// A finder that prefers what is on `PATH` now. [`Self::save`] records what it found.
    pub fn searching(spec: &Spec) -> Result<Self> {
        let recorded = records::load(&Self::file_of(spec))?.unwrap_or_default();
        Ok(Self::new(spec, recorded, Some(HostPrograms::of(&spec.places)?)))
    }

    fn new(
        spec: &Spec,
        recorded: BTreeMap<String, PathBuf>,
        searching: Option<HostPrograms>,
    ) -> Self {
        Self { file: Self::file_of(spec), server: spec.name().to_string(), recorded, searching }
    }

    fn file_of(spec: &Spec) -> PathBuf {
        let key = format!("{}\0{}", spec.places.config.display(), spec.name());
        spec.places.data.join("code/programs").join(digest::file_name_for(key))
    }

    pub fn save(&self) -> Result<()> {
        if self.recorded.is_empty() && !self.file.exists() {
            Ok(())
        } else {
            records::save(&self.file, &self.recorded)
        }
    }

    /// The program with this name or absolute path. `beside` is searched before `PATH`.
    pub fn find(&mut self, name: &str, beside: Option<&Path>) -> Result<PathBuf> {
        let recorded = self.recorded.get(name).filter(|path| path.is_file()).cloned();
        let found = match (search(name, beside), recorded) {
            (Ok(found), _) if self.searching.is_some() => match self.see_through_shim(found)? {
                found if name.contains('/') => found,
                // A folder of `PATH` may be a link that lasts only as long as the shell, as fnm's do.
                found => files::resolved(files::folder_of(&found))
                    .join(found.file_name().unwrap_or_default()),
            },
            (_, Some(recorded)) => recorded,
            (Ok(found), None) if version_manager(&found).is_some() => bail!(
                "{} is a version manager's shim; `mcp-trust pull {}` records what it stands for",
                found.display(),
                self.server
            ),
            (Err(error), None) if self.searching.is_none() && !name.contains('/') => bail!(
                "{error}; run `mcp-trust pull {}` in a shell that finds it, which records its place",
                self.server
            ),
            (found, None) => found?,
        };
        if Path::new(name) != found {
            self.recorded.insert(name.to_owned(), found.clone());
        }
        Ok(found)
    }

    pub fn see_through_shim(&self, program: PathBuf) -> Result<PathBuf> {
        match &self.searching {
            Some(host) => see_through_shim(program, host),
            None => Ok(program),
        }
    }
}

/// Builds a command for one of the user's programs, to run unconfined. Neither the program nor its
/// `PATH` comes from a folder that a server could write.
pub fn on_host(host: &HostPrograms, name: &str) -> Result<Command> {
    let program = match (host.find(name), search(name, None)) {
        (Some(program), _) => program,
        (None, found) => bail!("{} is in a folder that a server could write", found?.display()),
    };
    with_safe_path(host, &program)
}

fn with_safe_path(host: &HostPrograms, program: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.env("PATH", env::join_paths(host.path())?);
    Ok(command)
}

/// Finds a program in `beside` or on `PATH`. Relative folders of `PATH` are skipped, so that the
/// current folder cannot supply a program.
pub fn search(name: &str, beside: Option<&Path>) -> Result<PathBuf> {
    if name.contains('/') {
        let path = Path::new(name);
        return match which::which(path) {
            Ok(_) => Ok(path.to_owned()),
            Err(_) if path.is_file() => bail!("{} is not executable", excerpt(name)),
            Err(_) => bail!("there is no program {}", excerpt(name)),
        };
    }
    let path = env::var_os("PATH").unwrap_or_else(|| OsString::from("/usr/bin:/bin"));
    let folders = beside.map(Path::to_owned).into_iter().chain(env::split_paths(&path));
    folders
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|candidate| which::which(candidate).is_ok())
        .with_context(|| format!("`{}` is not on PATH ({})", excerpt(name), path.display()))
}

/// The name and folder of the version manager whose shim this is. A shim is run on the host, so
/// its folder must be on the user's own `PATH`: anyone can name a folder `shims`.
fn version_manager(program: &Path) -> Option<(&str, &Path)> {
    let folder = program.parent()?;
    let root = folder.parent()?;
    let manager = root.file_name()?.to_str()?.trim_start_matches('.');
    let holds_shims = folder.ends_with("shims") || (manager == "volta" && folder.ends_with("bin"));
    let is_on_path = env::split_paths(&env::var_os("PATH")?).any(|listed| listed == folder);
    (holds_shims && is_on_path).then_some((manager, root))
}

/// The arguments that make an interpreter print where it really is.
fn where_are_you(name: &str) -> Option<&'static [&'static str]> {
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "node" => Some(&["-p", "process.execPath"]),
        "python" => Some(&["-I", "-S", "-c", "import sys; print(sys.executable)"]),
        _ => None,
    }
}

/// Whether `program` only starts another: it is a script, or a link to a program of another name,
/// such as `snap`, `mise` or `volta-shim`.
fn is_wrapper(program: &Path, name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let real = files::resolved(program);
    let mut start = [0; 2];
    let read = files::open_file(&real).and_then(|mut file| file.read_exact(&mut start));
    (read.is_ok() && start == *b"#!")
        || !real.file_name().unwrap_or_default().to_string_lossy().starts_with(stem)
}

/// Finds the program that a shim would run. An interpreter is asked itself, and for another program
/// its version manager is. A shim cannot work in a sandbox, which hides the home that it reads.
fn see_through_shim(program: PathBuf, host: &HostPrograms) -> Result<PathBuf> {
    if !host.path().any(|folder| program.parent() == Some(&folder)) {
        return Ok(program);
    }
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let mut question = with_safe_path(host, &program)?;
    match (where_are_you(&name), version_manager(&program)) {
        (Some(words), manager)
            if manager.is_some() || (is_wrapper(&program, &name) && host.is_safe(&program)) =>
        {
            question.args(words).env_remove("NODE_OPTIONS");
        }
        (None, Some((manager, root))) => {
            let own = root.join("bin").join(manager);
            question =
                if own.is_file() { with_safe_path(host, &own) } else { on_host(host, manager) }?;
            question.args(["which", &name]);
        }
        _ => return Ok(program),
    }
    let answer = question.current_dir("/").stdin(Stdio::null()).output();
    answer
        .ok()
        .and_then(|answer| files::decode(answer.stdout).ok())
        .map(|answer| PathBuf::from(answer.trim_end()))
        .filter(|real| real.is_absolute() && real.is_file())
        .with_context(|| {
            format!(
                "{} is a shim, and did not say what it stands for; \
                 select a version that has it, or name the real program",
                program.display()
            )
        })
}
