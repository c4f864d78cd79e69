//! Proposing mounts from a server's arguments and variables.

use std::path::Path;
use std::{env, mem};

use anyhow::Result;

use super::key_file::is_crowded;
use super::local::spell;
use super::scope::WORKSPACE;
use super::{Draft, Scope};
use crate::base::files;
use crate::base::secrets::with_option_names;
use crate::base::text::excerpt;
use crate::enforce::sandbox::view::overlaps_secrets;
use crate::policy::config::{Access, Entry, Mount};
use crate::tools::catalog::Profile;

/// System folders, which every sandbox provides and which are never proposed as mounts.
const SYSTEM: [&str; 5] = ["/usr", "/bin", "/lib", "/dev", "/etc/ssl"];

/// People keep their own folders below these.
const DISKS: [&str; 10] = [
    "/data",
    "/home",
    "/media",
    "/mnt",
    "/opt",
    "/run/media",
    "/srv",
    "/Users",
    "/var/www",
    "/Volumes",
];
/// What parts the pieces of a list, a pair, a URL or JSON.
const SEPARATORS: [char; 5] = [',', ';', ':', '=', '"'];

/// Words in the name of an option or a variable that say that the server writes there.
#[rustfmt::skip]
const OUTPUTS: [&str; 22] = [
    "out", "output", "outputs", "save", "export", "exports", "download", "downloads", "backup",
    "screenshots", "data", "db", "database", "storage", "store", "memory", "state", "cache", "log",
    "logs", "temp", "tmp",
];

/// Words that take that back, as in `DB_SSL_CERT`.
#[rustfmt::skip]
const INPUTS: [&str; 12] = [
    "input", "source", "config", "schema", "template", "key", "credentials", "cert", "ca", "ssl",
    "tls", "socket",
];

/// Splits `--root=VALUE` after the `=`. Any other word has an empty first part.
pub fn split_option(word: &str) -> (&str, &str) {
    let equals = word.find('=').filter(|_| word.starts_with('-'));
    word.split_at(equals.map_or(0, |at| at + 1))
}

pub fn propose(draft: &mut Draft, known: Option<&Profile>, scope: &Scope) -> Result<()> {
    let writes = known.is_some_and(|profile| profile.writes);
    let (mut args, mut env) = (mem::take(&mut draft.entry.args), mem::take(&mut draft.entry.env));
    let written = args.clone();
    let is_read_only = written.iter().any(|word| says_read_only(word, "true"))
        || env.iter().any(|(name, value)| says_read_only(name, value));
    let options = with_option_names(&written).map(|(option, _)| option);
    for (name, word) in options.zip(&mut args).chain(env.iter_mut().map(|it| (&**it.0, it.1))) {
        let (option, value) = split_option(word);
        let is_output = !writes && !is_read_only && names_an_output(name);
        let place = |draft: &mut Draft, word: &str| match is_output {
            true => place_for_output(draft, word, scope),
            false => mount_for(draft, word, writes, scope),
        };
        let path = match holds_paths(value, scope) && !is_search_path(name) {
            true => Some(place_each(draft, value, scope, place)?),
            false => place(draft, value)?,
        };
        if let Some(path) = path {
            *word = format!("{option}{path}");
        }
    }
    let entry = &mut draft.entry;
    (entry.args, entry.env) = (args, env);
    let mounts = || entry.mounts.iter().chain(&entry.host_mounts);
    if mounts().any(|mount| mount.access == Access::Read) {
        draft.notes.push("its folders are read-only unless they end in `:write`".to_owned());
    }
    if mounts().count() == 0 && known.is_some_and(|it| it.folders.is_some()) && entry.env.is_empty()
    {
        draft.notes.push("it names no folder, so it sees none; add `mounts`".to_owned());
    }
    Ok(())
}

/// The pieces of a value such as `/a,/b`, `notes=/a`, `sqlite:///a` or `{"root": "/a"}`, each with
/// the path that it is, if any.
fn pieces_of(value: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    value.split_inclusive(SEPARATORS).map(|piece| {
        let item = piece.trim_end_matches(SEPARATORS).trim_matches([' ', '[', ']']);
        let path = match item.bytes().take_while(|byte| *byte == b'/').count() {
            // Two slashes begin a host.
            2 => None,
            slashes => Some(&item[slashes.saturating_sub(1)..]),
        };
        // A lone dot is as likely to be a separator.
        (piece, path.filter(|it| is_plainly_a_path(it) && ![".", ".."].contains(it)))
    })
}

/// Such a list names code, and not data.
fn is_search_path(name: &str) -> bool {
    ["PYTHONPATH", "CLASSPATH", "LIBRARY_PATH"].iter().any(|end| name.ends_with(end))
}

fn holds_paths(value: &str, scope: &Scope) -> bool {
    value.contains(SEPARATORS)
        && pieces_of(value).any(|(_, path)| path.is_some())
        && !scope.locate(value).exists()
}

/// Places each path among a value's pieces. A list is often wider than it need be, and a piece may
/// only look like a path, so one that is not plainly the user's is passed over.
fn place_each(
    draft: &mut Draft,
    value: &str,
    scope: &Scope,
    place: impl Fn(&mut Draft, &str) -> Result<Option<String>>,
) -> Result<String> {
    let is_the_users = |path: &Path| {
        let temporary = env::temp_dir();
        let mut roots =
            DISKS.iter().map(Path::new).chain([&*scope.home, &scope.workspace, &temporary]);
        roots.any(|root| path.starts_with(root))
            && path != temporary
            && !overlaps_secrets(path, &scope.home)
            && (path.is_dir() || !is_crowded(files::folder_of(path), scope))
    };
    let mut placed = String::new();
    for (piece, written) in pieces_of(value) {
        match written.map(|it| (it, scope.locate(it))) {
            Some((written, path)) if path.exists() && is_the_users(&path) => {
                let new = place(draft, written)?;
                placed += &piece.replacen(written, new.as_deref().unwrap_or(written), 1);
                continue;
            }
            Some((written, _)) => {
                draft.notes.push(format!("it names `{}`, which is not mounted", excerpt(written)));
            }
            None => {}
        }
        placed += piece;
    }
    Ok(placed)
}

fn says_read_only(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    name.trim_end_matches("=true").ends_with("readonly")
        && ["true", "1", "yes"].contains(&&*value.to_ascii_lowercase())
}

/// Whether an option or a variable of this name says where a server keeps or saves something.
pub fn names_an_output(name: &str) -> bool {
    let has = |words: &[&str]| {
        name.split(['_', '-']).any(|word| words.iter().any(|it| word.eq_ignore_ascii_case(it)))
    };
    has(&OUTPUTS) && !has(&INPUTS)
}

/// As [`mount_for`], for a word that says where the server writes. A place of the user's that does
/// not exist yet moves into the server's private home, which needs no grant.
fn place_for_output(draft: &mut Draft, word: &str, scope: &Scope) -> Result<Option<String>> {
    let (path, temporary) = (scope.locate(word), env::temp_dir());
    let roots = [&scope.home, &scope.workspace, &temporary];
    let is_the_users = is_plainly_a_path(word) && roots.iter().any(|root| path.starts_with(root));
    // One file is no reason to let it write in a whole project.
    let holder = files::folder_of(&path);
    let has_own_folder = holder.is_dir() && !roots.iter().any(|root| root.starts_with(holder));
    match path.file_name() {
        // Every sandbox has a scratch folder of its own.
        _ if path == temporary => Ok(None),
        Some(name)
            if is_the_users
                && !path.exists()
                && !(has_own_folder && path.extension().is_some()) =>
        {
            let (word, moved) = (excerpt(word), format!("${{home}}/{}", name.display()));
            draft
                .notes
                .push(format!("`{word}` does not exist, so it uses {moved}, in its private home"));
            Ok(Some(moved))
        }
        _ => mount_for(draft, word, is_the_users && (path.is_dir() || has_own_folder), scope),
    }
}

fn is_plainly_a_path(word: &str) -> bool {
    [".", ".."].contains(&word)
        || ["/", "~", "./", "../", WORKSPACE].iter().any(|start| word.starts_with(start))
}

/// Proposes a mount if a word names a folder. Returns the word rewritten for the sandbox, which has
/// another current folder and home.
fn mount_for(draft: &mut Draft, word: &str, writes: bool, scope: &Scope) -> Result<Option<String>> {
    let is_absolute = word.starts_with(['/', '~']);
    let path = scope.locate(word);
    let may_be_a_path = !word.is_empty() && (writes || word.contains(['/', '.']));
    if !(is_plainly_a_path(word) || (may_be_a_path && path.exists()))
        || SYSTEM.iter().any(|system| path.starts_with(system))
    {
        return Ok(None);
    }
    let is_new_file = writes && path.extension().is_some();
    // A server of the catalog may reach any host, and the file may be a key.
    let is_known = draft.profile().is_some();
    let may_mount_alone = is_absolute && !writes && !is_known && !scope.may_be_anyones;
    let folder = match files::folder_of(&path) {
        _ if path.is_dir() => &path,
        // The home is never mounted, so a file that lies directly in it is mounted alone.
        holder if holder == scope.home && path.is_file() && may_mount_alone => &path,
        holder if path.is_file() || (is_new_file && holder.is_dir()) => {
            draft.notes.push(format!("it sees all of {}, for one file in it", holder.display()));
            holder
        }
        _ => {
            draft.notes.push(format!("`{}` is no folder here, and is not mounted", excerpt(word)));
            return Ok(None);
        }
    };
    let access = if writes { Access::Write } else { Access::Read };
    let is_relative = !is_absolute && folder.starts_with(&scope.workspace);
    add_mount(&mut draft.entry, folder, access, is_relative, scope)?;
    Ok(Some(match path.strip_prefix(&scope.workspace) {
        Ok(inside) if is_relative => {
            format!("{WORKSPACE}/{}", inside.display()).trim_end_matches('/').to_owned()
        }
        _ => path.display().to_string(),
    }))
}

pub fn add_mount(
    entry: &mut Entry,
    folder: &Path,
    access: Access,
    is_relative: bool,
    scope: &Scope,
) -> Result<()> {
    let (mounts, path) = match folder.strip_prefix(&scope.workspace) {
        Ok(inside) if is_relative => (&mut entry.mounts, format!("./{}", inside.display())),
        _ => (&mut entry.host_mounts, spell(folder)?),
    };
    let mount = Mount { access, ..format!("{path}:read").parse()? };
    match mounts.iter_mut().find(|other| other.path == mount.path) {
        Some(other) => other.access = other.access.max(access),
        None => mounts.push(mount),
    }
    Ok(())
}
