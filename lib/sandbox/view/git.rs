//! What git needs of the person's settings, for a server whose mounts hold a repository.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::View;
use crate::limits::MIB;
use crate::{files, places};

#[derive(Clone, Debug, Default)]
pub struct Git {
    pub name: Option<String>,
    pub email: Option<String>,
    /// Without these, the server would commit files that the person's git leaves out.
    pub ignore_rules: Vec<u8>,
    /// Each repository's `core.hooksPath`.
    pub hook_folders: Vec<PathBuf>,
    /// The main repositories of worktrees, where they are outside the mounts.
    pub out_of_reach: Vec<PathBuf>,
}

impl Git {
    pub fn of(view: &View) -> Option<Self> {
        let folders = || view.mounts.iter().map(|mount| mount.found.path.as_path());
        let holds_one = |folder: &Path| {
            let mut children = fs::read_dir(folder).into_iter().flatten().flatten().take(64);
            children.find(|child| child.path().join(".git").exists()).map(|child| child.path())
        };
        let mut repositories: Vec<_> =
            folders().filter(|folder| folder.join(".git").exists()).map(Path::to_owned).collect();
        if repositories.is_empty() {
            repositories.push(folders().find_map(holds_one)?);
        }

        let mut git = Self::default();
        let settings =
            env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
        let settings = settings.or(places::home().ok().map(|home| home.join(".config")))?;
        let mut ignore_file = settings.join("git/ignore");
        let program = view.host_program("git");
        // The first repository is read last, so that its identity is the one that stays.
        for repository in repositories.iter().rev() {
            let answer = program.as_ref().map(|git| ask(git, repository)).unwrap_or_default();
            let words: Vec<_> = answer.split('\0').collect();
            for [scope, setting] in words.as_chunks().0 {
                match setting.split_once('\n') {
                    Some(("user.name", name)) => git.name = Some(name.to_owned()),
                    Some(("user.email", email)) => git.email = Some(email.to_owned()),
                    Some(("core.hookspath", path)) => git.hook_folders.push(repository.join(path)),
                    // A repository's own config could name any file of the person's.
                    Some(("core.excludesfile", path)) if matches!(*scope, "global" | "system") => {
                        ignore_file = path.into();
                    }
                    _ => {}
                }
            }
            git.out_of_reach
                .extend(main_repository(repository).filter(|m| view.mount_of(m).is_none()));
        }
        git.ignore_rules = files::read_bytes(&ignore_file, MIB).ok().flatten().unwrap_or_default();
        Some(git)
    }
}

/// Git itself is asked, since an identity often comes from a conditional include.
fn ask(git: &Path, repository: &Path) -> String {
    let wanted = r"^(user\.(name|email)|core\.(excludesfile|hookspath))$";
    let mut command = Command::new(git);
    command.args(["config", "-z", "--show-scope", "--type=path", "--get-regexp", wanted]);
    let output = command.current_dir(repository).stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn main_repository(checkout: &Path) -> Option<PathBuf> {
    let pointer = Some(checkout.join(".git")).filter(|pointer| pointer.is_file())?;
    let text = files::read_text(&pointer, MIB).ok()??;
    let own = checkout.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    own.ancestors().find(|up| up.ends_with(".git")).map(Path::to_owned)
}
