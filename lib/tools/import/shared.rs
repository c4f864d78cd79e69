//! `import --shared`: a project's servers, written so that they hold in every clone.

use std::mem;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::args::ImportArgs;
use super::clients::Client;
use super::locations::Location;
use super::translate::{Draft, Origin, WORKSPACE, split_option};
use crate::base::files::{self, resolved};
use crate::base::places::{self, Places, from_home};
use crate::base::text::excerpt;
use crate::policy::config::{CredentialSource, Entry, Mount};

/// The places that an import works with: with `--shared`, those of the client's file's project.
pub fn places_for(places: &Places, args: &ImportArgs) -> Result<Places> {
    if !args.shared || places.is_project {
        return Ok(places.clone());
    }
    let named = args.files.locations(places)?.into_iter().find_map(|it| it.project);
    let top = named.map_or(places.workspace.clone(), |top| resolved(&top));
    ensure!(
        !resolved(&places::home()?).starts_with(&top),
        "--shared is for a project's file, and {} is no project; run it in the project's folder",
        top.display()
    );
    Ok(places.for_project(top))
}

/// Keeps the files of the project. Any other is also read in folders where it has no servers.
pub fn keep_own(locations: &mut Vec<Location>, places: &Places) -> Result<()> {
    let top = &places.workspace;
    locations.retain(|it| resolved(files::folder_of(&it.path)).starts_with(top));
    ensure!(
        !locations.is_empty(),
        "only a file inside the project {} can be shared; import your own without --shared",
        top.display()
    );
    Ok(())
}

/// The arguments that tell `mcp-session` where to look for the project, for a client that may not
/// start it there.
pub fn workspace_words(client: Option<Client>) -> Vec<String> {
    match client {
        Some(Client::Cursor | Client::VsCode) => {
            vec!["--workspace".into(), "${workspaceFolder}".into()]
        }
        _ => Vec::new(),
    }
}

/// Spells a new entry's paths from the top of the project. It was translated for the folder `cwd`.
pub fn adapt(draft: &mut Draft, cwd: &Path, places: &Places) -> Result<()> {
    let (entry, top) = (&mut draft.entry, &places.workspace);
    let inside = |path: &Path| Some(resolved(path).strip_prefix(top).ok()?.to_owned());
    let cwd = inside(cwd).context("its `cwd` is outside the project, so no clone has it")?;
    entry.workspaces = Some(vec![".".to_owned()]);

    let mut moved: Vec<_> =
        mem::take(&mut entry.mounts).into_iter().map(|it| (cwd.join(it.path), it.access)).collect();
    entry.host_mounts.retain(|mount| {
        let path = places.configured_path(&mount.path).ok().and_then(|path| inside(&path));
        path.map(|path| moved.push((path, mount.access))).is_none()
    });
    for (path, access) in moved {
        let mount = Mount { access, ..format!("./{}:read", path.display()).parse()? };
        match entry.mounts.iter_mut().find(|other| other.path == mount.path) {
            Some(other) => other.access = other.access.max(access),
            None => entry.mounts.push(mount),
        }
    }

    let spell =
        |path: &Path| format!("{WORKSPACE}/{}", path.display()).trim_end_matches('/').to_owned();
    for word in entry.args.iter_mut().chain(entry.env.values_mut()) {
        let (option, value) = split_option(word);
        *word = match Some(Path::new(value)).filter(|it| it.is_absolute()).and_then(inside) {
            Some(path) => format!("{option}{}", spell(&path)),
            None => word.replace(WORKSPACE, &spell(&cwd)),
        };
    }

    // A script alone is named by its absolute path, and one in a `path` by its name there.
    if let (None, [_, .., script]) = (&entry.path, &mut entry.command[..])
        && let Some(path) = Some(Path::new(script)).filter(|it| it.is_absolute()).and_then(inside)
    {
        entry.path = Some(files::folder_of(&top.join(&path)).display().to_string());
        *script = path.file_name().unwrap_or_default().display().to_string();
        draft.notes.retain(|note| !note.contains("only its one script"));
        draft.notes.push("its script's folder is pinned, so a change there needs approval".into());
    }

    for key in &mut draft.keys {
        if let Origin::Reference(CredentialSource::File(file)) = &mut key.origin {
            *file = match inside(Path::new(file)) {
                Some(path) => format!("./{}", path.display()),
                None => from_home(file)?,
            };
        }
    }
    Ok(())
}

/// Fails if the entry still names this checkout or this home, which a colleague does not have.
pub fn check_is_portable(entry: &Entry, places: &Places) -> Result<()> {
    let (home, top) = (places::home()?, places.workspace.to_string_lossy());
    let is_local = |word: &&String| {
        let value = split_option(word).1;
        let in_checkout = |path: &Path| path.starts_with(&places.workspace);
        word.contains(&format!("{top}/"))
            || Path::new(value).starts_with(&home)
            || value.starts_with(['/', '~'])
                && places.configured_path(value).is_ok_and(|it| in_checkout(&it))
    };
    let mut words =
        entry.command.iter().chain(&entry.args).chain(entry.env.values()).chain(&entry.path);
    words.find(is_local).map_or(Ok(()), |word| {
        bail!(
            "`{}` is a path of this machine, so the entry cannot be shared; name a path in the \
             project, or import it with --only and without --shared",
            excerpt(word)
        )
    })
}
