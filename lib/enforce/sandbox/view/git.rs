//! What git needs of the person's settings, for a server whose mounts hold a repository.

use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::mounts::Mounted;
use crate::base::host_programs::HostPrograms;
use crate::base::input_limits::MIB;
use crate::base::{files, places};
use crate::os::{fd, native};

/// How long git may take. It hangs if a server has left a FIFO in place of a config.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Git {
    pub name: Option<String>,
    pub email: Option<String>,
    /// The person's global ignore rules, so that the server does not commit what they leave out.
    pub ignore_rules: Vec<u8>,
    /// The main repositories of worktrees, where they are outside the mounts.
    pub out_of_reach: Vec<PathBuf>,
}

impl Git {
    pub fn of(
        mounts: &[Mounted],
        programs: &HostPrograms,
        notices: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let folders = || mounts.iter().map(|mount| mount.source.path.as_path());
        let holds_one = |folder: &Path| {
            let mut children = fs::read_dir(folder).into_iter().flatten().flatten().take(64);
            children.find(|child| child.path().join(".git").exists()).map(|child| child.path())
        };
        let mut repositories: Vec<_> =
            folders().filter(|folder| folder.join(".git").exists()).map(Path::to_owned).collect();
        if repositories.is_empty() {
            repositories.extend(folders().find_map(holds_one));
        }
        if repositories.is_empty() {
            return Ok(None);
        }

        let mut git = Self::default();
        let settings =
            env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
        let settings = settings.unwrap_or(places::home()?.join(".config"));
        let mut ignore_file = settings.join("git/ignore");
        let program = programs.find("git");
        // The first repository is read last, so that its identity is the one that stays.
        for repository in repositories.iter().rev() {
            let answer =
                program.as_ref().map(|git| ask(git, repository)).transpose()?.unwrap_or_default();
            let words: Vec<_> = answer.split('\0').collect();
            for [scope, setting] in words.as_chunks().0 {
                match setting.split_once('\n') {
                    Some(("user.name", name)) => git.name = Some(name.to_owned()),
                    Some(("user.email", email)) => git.email = Some(email.to_owned()),
                    // A repository's own config could name any file of the person's.
                    Some(("core.excludesfile", path)) if matches!(*scope, "global" | "system") => {
                        ignore_file = path.into();
                    }
                    _ => {}
                }
            }
            git.out_of_reach.extend(
                main_repository(repository)
                    .filter(|main| !folders().any(|it| main.starts_with(it))),
            );
        }
        match files::read_bytes(&ignore_file, MIB) {
            Ok(rules) => git.ignore_rules = rules.unwrap_or_default(),
            Err(error) if ignore_file.is_file() => notices.push(format!(
                "its git runs without your ignore rules, so it may commit files that they leave \
                 out: {error:#}"
            )),
            Err(_) => {}
        }
        Ok(Some(git))
    }
}

/// Asks git for the identity and the ignore file, which often come from a conditional include.
fn ask(git: &Path, repository: &Path) -> Result<String> {
    let wanted = r"^(user\.(name|email)|core\.excludesfile)$";
    let mut answer = fd::anonymous_file(b"")?;
    let mut command = Command::new(git);
    command.args(["config", "-z", "--show-scope", "--type=path"]);
    command.args(["--get-regexp", wanted]).current_dir(repository);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(answer.try_clone()?)
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run git in {}", repository.display()))?;
    let has_ended = fd::wait_readable(native::exit_of(child.id())?.as_fd(), Some(TIMEOUT));
    child.kill().and_then(|()| child.wait())?;
    ensure!(
        has_ended,
        "git hangs on the config of {}; look at what is in its .git",
        repository.display()
    );
    let mut bytes = Vec::new();
    answer.rewind().and_then(|()| answer.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn main_repository(checkout: &Path) -> Option<PathBuf> {
    let pointer = Some(checkout.join(".git")).filter(|pointer| pointer.is_file())?;
    let text = files::read_text(&pointer, MIB).ok()??;
    let own = checkout.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    own.ancestors().find(|up| up.ends_with(".git")).map(Path::to_owned)
}
