//! Pointing a client's entries at `mcp-session`, and back again.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::clients::Client;
use super::file::{ClientFile, EditedFile, Launch, Listed, launch_of, starts_a_session};
use super::foreign::{self, Foreign, Variables};
use super::locations::Location;
use super::placeholders::{self, Piece};
use super::records::History;
use super::report::{Restored, Unwrapping};
use super::shared;
use super::translate::is_for_the_proxy;
use crate::base::places::Places;
use crate::base::{digest, files};
use crate::policy::config::CredentialSource;
use crate::policy::spec::Spec;
use crate::tools::trust::client::ClientEntry;

/// The launch keys that start `spec` in place of `listed`, in the entry's own dialect.
pub fn launch_for(file: &ClientFile, listed: &Listed, spec: &Spec) -> Result<Launch> {
    let ClientEntry { command, mut args, mut env, .. } =
        ClientEntry::of(&spec.places, &spec.entry)?;
    let (old, client) = (&listed.value, file.location.client);
    let text = old.to_string();
    let pieces =
        placeholders::pieces(&text, client.is_some_and(|it| it.facts().has_bare_variables));

    let flag = args.iter().position(|word| word == "--workspace");
    let workspace = spec.places.workspace.display().to_string();
    let placeholder = pieces.iter().find(|(piece, _)| *piece == Piece::Workspace);
    match (flag, &listed.project, placeholder) {
        _ if spec.places.is_project => args.extend(shared::workspace_words(client)),
        (None, Some(_), _) => args.extend(["--workspace".to_owned(), workspace]),
        // Keep the placeholder, so that a global entry still follows the client's current project.
        (Some(at), None, Some((_, written))) => args[at + 1] = written.to_string(),
        (Some(at), None, None) if old["cwd"].is_null() => drop(args.drain(at..at + 2)),
        _ => {}
    }

    let mut variables = variables_of(spec)?;
    if !file.is_toml() {
        env.extend(variables.iter().filter_map(|name| hand_on(name, client, &pieces)));
    }
    // An entry that could not be read may still be wrapped, with `--as`.
    let written = Foreign::read(old).map(|foreign| foreign.env).unwrap_or_default();
    for (name, value) in written.into_iter().filter(|(name, _)| is_for_the_proxy(name)) {
        let file_in_cwd = spec.places.workspace.join(&value);
        if file.is_toml() && value == foreign::reference(&name) {
            variables.push(name);
        } else if !old["cwd"].is_null() && file_in_cwd.is_file() && !spec.places.is_project {
            env.insert(name, file_in_cwd.display().to_string());
        } else {
            env.insert(name, value);
        }
    }
    let mut launch = in_dialect_of(listed, command, args, env);
    if file.is_toml() && !variables.is_empty() {
        launch.push(("env_vars".to_owned(), json!(variables)));
    }
    Ok(launch)
}

/// The variables from which the server's credentials are read.
fn variables_of(spec: &Spec) -> Result<Vec<String>> {
    let mut variables = Vec::new();
    for used in spec.entry.credential_uses() {
        if let Some(CredentialSource::Env(name)) = &spec.credential(&used.name)?.source {
            variables.push(name.clone());
        }
    }
    Ok(variables)
}

/// The `env` item that passes a variable on, since most clients give a server only those that its
/// entry names.
fn hand_on(name: &str, client: Option<Client>, old: &[(Piece, &str)]) -> Option<(String, String)> {
    let used = old.iter().find(|(piece, _)| match piece {
        Piece::Variable { name: used, .. } => *used == name,
        Piece::Input(id) => placeholders::variable_for_input(id) == name,
        _ => false,
    });
    let reference = match (used, client) {
        (Some((Piece::Input(_) | Piece::Variable { default: Some(_), .. }, written)), _) => {
            written.to_string()
        }
        (_, Some(client)) => client.reference_to(name)?,
        (Some((_, written)), None) if written.contains("{env:") => written.to_string(),
        (_, None) => return None,
    };
    Some((name.to_owned(), reference))
}

fn in_dialect_of(listed: &Listed, command: String, args: Vec<String>, env: Variables) -> Launch {
    let (old, env) = (&listed.value, if env.is_empty() { Value::Null } else { json!(env) });
    let is_opencode = listed.keys[0] == "mcp"
        && (listed.keys.len() == 2 || old["type"] == "local" || old["type"] == "remote");
    let fields = if is_opencode {
        let words = [vec![command], args].concat();
        vec![("type", json!("local")), ("command", json!(words)), ("environment", env)]
    } else if old["command"].is_object() {
        let env = if env.is_null() { json!({}) } else { env };
        vec![("command", json!({"path": command, "args": args, "env": env}))]
    } else {
        let kind = json!(old.get("type").map(|_| "stdio"));
        vec![("type", kind), ("command", json!(command)), ("args", json!(args)), ("env", env)]
    };
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Rewrites the entries, all or none. Gives the backup's path.
pub fn wrap(places: &Places, location: &Location, entries: &[(Listed, Launch)]) -> Result<PathBuf> {
    let _others_wait = files::lock_folder(&places.data_folder("import")?)?;
    // Installs and reviews take a while, in which the client may have saved its file.
    let mut text = EditedFile::read(location)?;
    for (listed, launch) in entries {
        let is_same =
            text.file.entry(&listed.keys).map(launch_of) == Some(launch_of(&listed.value));
        let edited = is_same.then(|| text.set_launch(&listed.keys, launch));
        let edited = edited.context("it was edited meanwhile; import it again").flatten();
        edited.with_context(|| format!("`{}`", crate::base::text::excerpt(listed.name())))?;
    }
    let keys = entries.iter().map(|(it, _)| it.keys.clone()).collect();
    let written = digest::sha256(text.bytes());
    let backup = History::load(places, &location.path)?.add(&text.original()?, written, keys)?;
    text.save(places).map(|()| backup)
}

/// Undoes wrapping. An otherwise unchanged file gets its old bytes back. In any other, only the
/// wrapped entries' launch keys are restored, so that no later edit is lost.
pub fn unwrap(places: &Places, location: &Location) -> Result<Unwrapping> {
    let _others_wait = files::lock_folder(&places.data_folder("import")?)?;
    let (mut text, history) = (EditedFile::read(location)?, History::load(places, &location.path)?);
    let wrapped = text.file.servers().into_iter().filter(|listed| listed.is_wrapped());
    let mut backups = Vec::new();
    for rewrite in history.rewrites.iter().rev() {
        let (shown, now) = (rewrite.backup.display(), digest::sha256(text.bytes()));
        let bytes = fs::read(&rewrite.backup).with_context(|| format!("the backup {shown}"))?;
        let old = EditedFile::parse(location, bytes).with_context(|| shown.to_string())?;
        if now == rewrite.written {
            text.revert_to(old);
            continue;
        }
        for keys in &rewrite.entries {
            let is_wrapped = text.file.entry(keys).is_some_and(starts_a_session);
            if let Some(entry) = old.file.entry(keys).filter(|_| is_wrapped) {
                text.set_launch(keys, &launch_of(entry))?;
            }
        }
        backups.push(rewrite.backup.clone());
    }
    text.save(places)?;
    let outcome = |listed: Listed| Restored {
        name: listed.name().to_owned(),
        restored: !text.file.entry(&listed.keys).is_some_and(starts_a_session),
    };
    let servers: Vec<_> = wrapped.map(outcome).collect();
    // An entry that was renamed can still be restored, once it has its old name again.
    if !history.rewrites.is_empty() && servers.iter().all(|server| server.restored) {
        history.forget(!backups.is_empty())?;
    }
    Ok(Unwrapping { file: location.path.clone(), servers, backups })
}
