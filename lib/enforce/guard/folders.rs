//! Finding the folders that a call needs and that the server is not granted.

use std::path::{Component, Path, PathBuf};

use url::Url;

use crate::base::files;
use crate::base::json::Json;
use crate::enforce::confirm::{Question, Subject};
use crate::mcp::protocol::Request;
use crate::policy::config::{Access, Effect, Transport};
use crate::policy::mounts;
use crate::policy::spec::Spec;

/// At most this many strings of one call are looked up on disk.
const LOOK_UPS: usize = 200;
const LONGEST_PATH: usize = 4096;
/// An argument with one of these in its name holds a path, even a relative one with no slash.
pub(super) const PATH_WORDS: [&str; 8] =
    ["path", "file", "dir", "folder", "repo", "root", "cwd", "destination"];
#[rustfmt::skip]
const WRITING_VERBS: [&str; 22] = [
    "write", "create", "save", "add", "append", "insert", "edit", "update", "modify", "replace",
    "patch", "delete", "remove", "move", "rename", "copy", "export", "download", "generate",
    "commit", "init", "format",
];

/// The first folder that a tool's arguments name and that the server cannot use as the tool needs to.
pub fn first_missing(spec: &Spec, request: &Request, effect: Effect) -> Option<(PathBuf, Access)> {
    if matches!(spec.entry.transport(), Transport::Http | Transport::HostProcess) {
        return None;
    }
    let access = access_for(spec, request, effect);
    let (arguments, mut paths) =
        (Json::parse(request.fields().get("arguments")?).ok()?, Vec::new());
    collect_paths(&arguments, false, &mut paths);
    if spec.entry.follow_workspace {
        paths.extend(paths_in_commands(&arguments).take(LOOK_UPS).map(|path| (path, false)));
    }
    let mut granted = mounts::resolved(spec);
    let implied = match access == Access::Write && spec.entry.ask_to_write {
        true => mounts_to_write(spec, &granted, &paths),
        false => Vec::new(),
    };
    let may_create = |is_named| is_named && access == Access::Write;
    let named =
        paths.iter().filter_map(|(path, is_named)| folder_of(spec, path, may_create(*is_named)));
    let named: Vec<_> = named.collect();
    let mut folders = if named.is_empty() { implied } else { named }.into_iter();
    // The server sees its own code already, and no answer could make that writable.
    let own_code = spec.entry.path.iter().flat_map(|path| spec.places.configured_path(path));
    granted.extend(own_code.map(|folder| (files::resolved(&folder), Access::Write)));
    let is_hidden = |folder: &Path| {
        let inside = folder.strip_prefix(&spec.places.workspace).unwrap_or(folder);
        inside.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let folder = folders.find(|folder| {
        // Folders such as `.git` and `.vscode` hold what the host runs, and are never offered.
        lacks(&granted, folder, access) && !is_hidden(folder)
    })?;
    Some((folder, access))
}

/// Whether the innermost of the `granted` folders that holds `folder` gives less than `access`.
pub(super) fn lacks(granted: &[(PathBuf, Access)], folder: &Path, access: Access) -> bool {
    let holders = granted.iter().filter(|(mount, _)| folder.starts_with(mount));
    holders.max().is_none_or(|(_, granted)| *granted < access)
}

pub(super) fn access_for(spec: &Spec, request: &Request, effect: Effect) -> Access {
    if writes(spec, request, effect) { Access::Write } else { Access::Read }
}

/// Whether a call is taken to change files. A tool's name decides only what the person is asked.
fn writes(spec: &Spec, request: &Request, effect: Effect) -> bool {
    let says_so = || {
        let name = request.fields().string("name").unwrap_or_default();
        let is_break = |c: char| !c.is_ascii_alphabetic();
        // The verb of `createFile` ends at its capital.
        let verbs = name.split(is_break).filter_map(|it| it.split(char::is_uppercase).next());
        verbs.chain(name.split(is_break)).any(|it| WRITING_VERBS.contains(&&*it.to_lowercase()))
    };
    effect == Effect::Write
        || (effect == Effect::Undeclared && spec.entry.ask_to_write && says_so())
}

/// The mounts in which a writing call is likely to write: those that hold one of its paths, or else
/// all, if the server has nothing else to change.
fn mounts_to_write(
    spec: &Spec,
    mounts: &[(PathBuf, Access)],
    paths: &[(&str, bool)],
) -> Vec<PathBuf> {
    let is_named = |mount: &Path| paths.iter().any(|(path, _)| Path::new(path).starts_with(mount));
    let takes_all = spec.entry.credential_uses().is_empty()
        && mounts.iter().all(|(mount, access)| *access == Access::Read && !is_named(mount));
    let folders = mounts.iter().map(|it| it.0.clone()).filter(|mount| mount.is_dir());
    folders.filter(|mount| takes_all || is_named(mount)).collect()
}

/// Whether a call goes ahead after a no to this question, since the server may read the folder or
/// the call does not name it.
pub fn is_optional(spec: &Spec, request: &Request, question: &Question) -> bool {
    let (Subject::Folder { path, .. }, Some(effect)) = (&question.subject, question.effect) else {
        return false;
    };
    let may_read =
        || mounts::resolved(spec).iter().any(|(mount, _)| Path::new(path).starts_with(mount));
    spec.entry.ask_to_write && may_read()
        || spec.entry.follow_workspace && first_missing(spec, request, effect).is_none()
}

/// Whether a failed call seems to have tried to write in a read-only mount.
///
/// The system's error is not enough to go by, since Node's `mkdir` reports a missing file instead.
pub fn met_read_only(spec: &Spec, effect: Effect, reply: &str) -> bool {
    let says_so = ["EROFS", "Read-only file system", "readonly database"]
        .iter()
        .any(|sign| reply.contains(sign));
    mounts::resolved(spec).iter().any(|(folder, access)| {
        let is_named = || reply.contains(&format!("{}/", folder.display()));
        *access == Access::Read
            && !folder.is_file()
            && (says_so || (effect != Effect::Read && is_named()))
    })
}

/// Adds each string that could be a path, and whether its argument's name says that it is one.
fn collect_paths<'a>(value: &'a Json, is_named: bool, paths: &mut Vec<(&'a str, bool)>) {
    match value {
        Json::String(text) if paths.len() < LOOK_UPS && (1..LONGEST_PATH).contains(&text.len()) => {
            let could_be_path =
                (is_named || text.contains('/')) && !text.contains(char::is_control);
            paths.extend(could_be_path.then_some((text.as_str(), is_named)));
        }
        Json::List(items) => items.iter().for_each(|item| collect_paths(item, is_named, paths)),
        Json::Object(fields) => {
            for (key, value) in fields {
                let key = key.to_ascii_lowercase();
                collect_paths(value, PATH_WORDS.iter().any(|word| key.contains(word)), paths);
            }
        }
        _ => {}
    }
}

/// Whether any of a call's arguments is a path in the workspace.
pub(super) fn names_a_folder(spec: &Spec, arguments: &Json) -> bool {
    let mut paths = Vec::new();
    collect_paths(arguments, false, &mut paths);
    paths.iter().any(|(path, _)| folder_of(spec, path, false).is_some())
}

/// The absolute paths among the words of each argument that is a command line.
fn paths_in_commands(arguments: &Json) -> impl Iterator<Item = &str> {
    let lines =
        ["command", "cmd", "script"].into_iter().filter_map(|name| arguments.get(name)?.as_str());
    let words = lines.flat_map(|line| line.split([' ', '\n', '"', '\'', '=', ';', '|', '<', '>']));
    words.filter(|word| word.starts_with('/') && word.len() < LONGEST_PATH)
}

/// The nearest folder that exists at or above a path, without links, if that is in the workspace.
fn folder_of(spec: &Spec, written: &str, may_create: bool) -> Option<PathBuf> {
    let workspace = &spec.places.workspace;
    let of_uri =
        written.starts_with("file://").then(|| Url::parse(written).ok()?.to_file_path().ok());
    let given = of_uri.unwrap_or_else(|| Some(written.into()))?;
    let short =
        given.strip_prefix(mounts::SHORT_ROOT).ok().filter(|_| !given.starts_with(workspace));
    let path = workspace.join(short.unwrap_or(&given));
    let existing = path.ancestors().find(|up| up.exists())?;
    let is_plain =
        path.strip_prefix(existing).ok()?.components().all(|it| it != Component::ParentDir);
    // Many strings hold a slash, and `repo` may be a name on GitHub. So a relative path counts only
    // if some of it exists, or if it is the name of a new file.
    let is_new_file = may_create && !written.contains('/') && path.extension().is_some();
    let is_likely = given.is_absolute() || existing == path || existing != workspace || is_new_file;
    let real = existing.canonicalize().ok().filter(|_| is_plain && is_likely)?;
    let folder = if real.is_dir() { &*real } else { real.parent()? };
    folder.starts_with(workspace).then(|| folder.to_owned())
}
