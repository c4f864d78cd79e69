//! Proposing mounts and hosts from a server's arguments and variables.

use std::mem;
use std::path::Path;

use anyhow::Result;
use secrecy::ExposeSecret;
use url::Url;

use super::local::spell;
use super::scope::WORKSPACE;
use super::{Draft, Origin, Scope};
use crate::base::files;
use crate::base::net::HostRule;
use crate::base::secrets::with_option_names;
use crate::base::text::excerpt;
use crate::enforce::sandbox::view::overlaps_secrets;
use crate::policy::config::{Access, CredentialSource, Entry, Mount, Network};
use crate::tools::catalog::Profile;

/// System folders, which every sandbox provides and which are never proposed as mounts.
const SYSTEM: [&str; 5] = ["/usr", "/bin", "/lib", "/dev", "/etc/ssl"];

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

#[rustfmt::skip]
const PORTS: [(&str, u16); 9] = [
    ("postgres", 5432), ("postgresql", 5432), ("mysql", 3306), ("mariadb", 3306), ("redis", 6379),
    ("rediss", 6379), ("mongodb", 27017), ("amqp", 5672), ("ssh", 22),
];

/// Splits `--root=VALUE` after the `=`. Any other word has an empty first part.
pub fn split_option(word: &str) -> (&str, &str) {
    let equals = word.find('=').filter(|_| word.starts_with('-'));
    word.split_at(equals.map_or(0, |at| at + 1))
}

pub fn propose_mounts(draft: &mut Draft, known: Option<&Profile>, scope: &Scope) -> Result<()> {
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
        // A search path, such as PYTHONPATH, names code and not data.
        let path = match is_list(value, scope) && !name.ends_with("PATH") {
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

/// The pieces of a list such as `/a,/b`, `/a:/b` or `["/a", "/b"]`, each with the item in it.
fn pieces_of(list: &str) -> impl Iterator<Item = (&str, &str)> {
    let pieces = list.split_inclusive([',', ':', ';']);
    pieces.map(|piece| (piece, piece.trim_matches([',', ':', ';', ' ', '[', ']', '"'])))
}

fn is_list(value: &str, scope: &Scope) -> bool {
    pieces_of(value).any(|(piece, item)| piece != item)
        && pieces_of(value).all(|(_, item)| is_plainly_a_path(item))
        && !scope.locate(value).exists()
}

/// Places each folder of a list. Such lists are often wider than they need be, so a folder that is
/// never mounted is passed over.
fn place_each(
    draft: &mut Draft,
    list: &str,
    scope: &Scope,
    place: impl Fn(&mut Draft, &str) -> Result<Option<String>>,
) -> Result<String> {
    let mut placed = String::new();
    for (piece, item) in pieces_of(list) {
        let path = scope.locate(item);
        let is_of_the_system = files::folder_of(&path) == Path::new("/");
        if path.is_dir() && !is_of_the_system && !overlaps_secrets(&path, &scope.home) {
            placed += &piece.replacen(item, place(draft, item)?.as_deref().unwrap_or(item), 1);
        } else {
            draft.notes.push(format!("of its list, `{}` is not mounted", excerpt(item)));
            placed += piece;
        }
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
    let (path, temporary) = (scope.locate(word), std::env::temp_dir());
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
    let may_mount_alone = is_absolute && !writes && !scope.may_be_anyones;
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

pub fn propose_hosts(draft: &mut Draft, known: Option<&Profile>) -> Result<()> {
    let entry = &draft.entry;
    let needed = known.map(|profile| profile.network(&entry.env)).unwrap_or_default();
    let mut rules = needed.listed().to_vec();
    let words = entry.args.iter().chain(entry.env.values());
    rules.extend(words.filter_map(|word| host_of_url(split_option(word).1)));
    rules.extend(draft.keys.iter().filter_map(|key| match &key.origin {
        Origin::Literal(value) => host_of_url(value.expose_secret()),
        Origin::Reference(CredentialSource::Env(name)) => host_of_url(&std::env::var(name).ok()?),
        _ => None,
    }));
    // A bare HOST says where a server listens, not what it reaches.
    for (name, host) in entry.env.iter().filter(|(name, _)| *name != "HOST") {
        let Some(stem) = name.strip_suffix("HOST") else { continue };
        let port = entry.env.get(&format!("{stem}PORT"));
        match port.map_or(host.clone(), |port| format!("{host}:{port}")).parse::<HostRule>() {
            Ok(rule) if rule.port.is_some() || !rule.host.is_this_machine() => rules.push(rule),
            Ok(rule) => draft.notes.push(format!("to reach {rule}, list it with its port")),
            Err(_) => {}
        }
    }
    rules.sort();
    rules.dedup();
    draft.entry.network = if needed.is_public() { needed } else { Network::Hosts(rules) };
    Ok(())
}

fn host_of_url(text: &str) -> Option<HostRule> {
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).ok()?;
    let scheme = url.scheme().split('+').next()?;
    let usual = PORTS.iter().find(|(name, _)| *name == scheme).map(|(_, port)| *port);
    let port = url.port_or_known_default().or(usual)?;
    Some(HostRule::for_reaching(url.host_str()?.parse().ok()?, port))
}
