//! A key that an entry gives as the path of a file, such as a service account's or a kubeconfig.
//!
//! Its folder is often one that is never mounted, or that holds much else. The server then gets a
//! copy of that one file, which counts as a key that it holds.

use std::path::{Path, PathBuf};

use super::Scope;
use crate::base::files;
use crate::enforce::credentials::VALUE_BYTES;
use crate::enforce::sandbox::view::overlaps_secrets;

/// Words that say so, in the name of the file or of its option or variable.
#[rustfmt::skip]
const WORDS: [&str; 12] = [
    "key", "keyfile", "keys", "credential", "credentials", "creds", "secret", "secrets", "token",
    "kubeconfig", "account", "identity",
];
/// Folders of the home where a key is left among other files.
const CROWDED: [&str; 3] = ["Desktop", "Documents", "Downloads"];

/// The key file that `text`, the value of the option or variable `name`, is the path of.
/// `is_output` says that the name is that of a place to write.
pub fn find(name: &str, is_output: bool, text: &str, scope: &Scope) -> Option<PathBuf> {
    // A stranger's file must not pick among the user's keys.
    let written =
        scope.expand_plain(text, &mut Vec::new()).ok().filter(|_| !scope.may_be_anyones)?;
    let path = scope.locate(&written);
    let (folder, file) = (path.parent()?, path.file_name()?.to_str()?);
    let is_named = says_key(name) || says_key(file) && !is_output;
    (written.starts_with(['/', '~'])
        && is_named
        && is_crowded(folder, scope)
        && is_short_text(&path))
    .then_some(path)
}

/// Whether a folder is never mounted, or holds too much to be mounted for one file.
pub fn is_crowded(folder: &Path, scope: &Scope) -> bool {
    overlaps_secrets(folder, &scope.home) || CROWDED.iter().any(|it| folder == scope.home.join(it))
}

fn says_key(name: &str) -> bool {
    name.split(['_', '-', '.']).any(|word| WORDS.iter().any(|it| word.eq_ignore_ascii_case(it)))
}

fn is_short_text(path: &Path) -> bool {
    let text = files::read_text(path, VALUE_BYTES).ok().flatten();
    text.is_some_and(|it| !it.trim().is_empty() && !it.contains('\0'))
}
