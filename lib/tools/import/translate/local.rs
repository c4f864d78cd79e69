//! Programs and scripts that are already on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::launchers::base_name;
use super::scope::WORKSPACE;
use super::words::Words;
use super::{Draft, Scope};
use crate::base::places::from_home;
use crate::base::text::excerpt;
use crate::enforce::code::is_interpreter;
use crate::tools::import::locations::PLUGIN_MANIFESTS;

/// Files that mark the top of a project. A script inside one needs the whole project.
#[rustfmt::skip]
const PROJECT_MARKS: [&str; 9] = [
    "package.json", "pyproject.toml", "requirements.txt", "setup.py", ".venv", "composer.json",
    "Gemfile", PLUGIN_MANIFESTS[0], PLUGIN_MANIFESTS[1],
];

/// Options of Node, Python, PHP and uv whose value is the next word, and so is not the script.
#[rustfmt::skip]
const TAKE_A_VALUE: [&str; 11] = [
    "-r", "--require", "--import", "--loader", "--experimental-loader", "--conditions", "-X", "-W",
    "-d", "--directory", "--project",
];

/// Takes the `--env-file` options that stand before the script out of a runtime's arguments. Gives
/// each file, with whether it may be missing, and the other arguments.
pub fn split_env_files(program: &str, args: Vec<String>) -> (Vec<(String, bool)>, Vec<String>) {
    let (mut files, mut kept, mut words) = (Vec::new(), Vec::new(), args.into_iter());
    let reads_them = ["node", "nodejs", "bun", "uv"].contains(&base_name(program).as_str());
    while reads_them && let Some(word) = words.next() {
        let (option, attached) =
            word.split_once('=').map_or((&*word, None), |it| (it.0, Some(it.1)));
        if let Some(ending @ ("" | "-if-exists")) = option.strip_prefix("--env-file") {
            let file = attached.map(str::to_owned).or_else(|| words.next());
            files.extend(file.map(|file| (file, !ending.is_empty())));
            continue;
        }
        let is_script = !word.starts_with('-') && word != "run";
        let value = TAKE_A_VALUE.contains(&word.as_str()).then(|| words.next()).flatten();
        kept.extend([word].into_iter().chain(value));
        if is_script {
            break;
        }
    }
    kept.extend(words);
    (files, kept)
}

/// Sets `command`, and `path` where there is a project. Gives the server's own arguments.
pub fn fill(
    draft: &mut Draft,
    program: &str,
    args: Vec<String>,
    scope: &Scope,
) -> Result<Vec<String>> {
    let program = scope.expand_plain(program, &mut draft.notes)?;
    if base_name(&program) == "uv" {
        return fill_from_uv(draft, args, scope);
    }
    let located = program.contains('/').then(|| scope.locate(&program));
    let spelled = located.as_deref().map(spell).transpose()?.unwrap_or(program.clone());
    if !is_interpreter(Path::new(&program)) {
        draft.entry.command = vec![spelled];
        return Ok(args);
    }

    let is_value = |at: usize| at > 0 && TAKE_A_VALUE.contains(&args[at - 1].as_str());
    let operand = (0..args.len())
        .find(|&at| !args[at].starts_with('-') && args[at] != "run" && !is_value(at));
    let operand = operand.context("its interpreter is given no script")?;
    let (options, rest) = (&args[..operand], args[operand + 1..].to_vec());
    let (project, main) = if options.last().is_some_and(|option| option == "-m") {
        let top = args[operand].split('.').next().unwrap_or_default();
        let own = [top.to_owned(), format!("{top}.py")].map(|name| scope.workspace.join(name));
        ensure!(
            own.iter().any(|path| path.exists()),
            "it runs the installed module `{}`, whose code cannot be pinned from here; \
             use `mcp-trust add --package pypi:NAME`",
            excerpt(&args[operand])
        );
        (Some(scope.workspace.clone()), args[operand].clone())
    } else {
        let script = scope.path(&args[operand], &mut draft.notes)?;
        ensure!(
            script.is_file(),
            "its script {} is not a file; build it, or mend the path",
            excerpt(&script.to_string_lossy())
        );
        let project = project_of(&script, scope);
        let inside = project.as_ref().and_then(|project| script.strip_prefix(project).ok());
        let main = inside.unwrap_or(&script).display().to_string();
        (project, main)
    };
    let own_interpreter = located.as_deref().zip(project.as_deref());
    let own_interpreter = own_interpreter.and_then(|(it, project)| it.strip_prefix(project).ok());
    draft.entry.command = vec![own_interpreter.map_or(spelled, |it| it.display().to_string())];
    for option in options {
        let option = scope.expand_plain(option, &mut draft.notes)?;
        draft.entry.command.push(option.replace(WORKSPACE, &scope.workspace.to_string_lossy()));
    }
    draft.entry.command.push(main);
    match project {
        Some(project) => set_folder(draft, &project)?,
        None => draft.notes.push(
            "it sees only its one script; if that needs other files, set `path` to their folder"
                .to_owned(),
        ),
    }
    Ok(rest)
}

/// Translates `uv run`. That would install at every start, so its virtual environment is used
/// directly.
fn fill_from_uv(draft: &mut Draft, args: Vec<String>, scope: &Scope) -> Result<Vec<String>> {
    let (mut words, mut project, mut is_run) = (Words::new(args), scope.workspace.clone(), false);
    let target = loop {
        match words.option().as_deref() {
            Some(option @ ("--directory" | "--project")) => {
                project = scope.path(&words.value_of(option)?, &mut draft.notes)?;
            }
            // These say how to install, and the environment is used as it was installed.
            Some("-q" | "--quiet" | "--frozen" | "--locked" | "--no-sync") => {}
            Some(option @ ("--dev" | "--no-dev" | "--all-extras" | "--extra" | "--group")) => {
                if ["--extra", "--group"].contains(&option) {
                    words.value_of(option)?;
                }
                draft.notes.push(format!("uv's {option} is left out; give it to `uv sync`"));
            }
            Some(other) => bail!("uv's option {} has no counterpart here", excerpt(other)),
            None => match words.operand() {
                Some(word) if word == "run" && !is_run => is_run = true,
                Some(word) if is_run => break word,
                _ => bail!("uv is not told to `run` anything"),
            },
        }
    };
    let installed = project.join(".venv/bin");
    ensure!(
        installed.join("python").exists(),
        "{} has no .venv; run `uv sync` there, and import it again",
        project.display()
    );
    let (there, mut args) =
        (Scope { workspace: project.clone(), ..scope.clone() }, words.into_rest());
    if !target.contains('/') && installed.join(&target).is_file() {
        if !is_interpreter(Path::new(&target)) {
            draft.entry.command = vec![format!(".venv/bin/{target}")];
            return set_folder(draft, &project).map(|()| args);
        }
    } else {
        args.insert(0, target);
    }
    fill(draft, ".venv/bin/python", args, &there)
}

fn set_folder(draft: &mut Draft, project: &Path) -> Result<()> {
    draft.entry.path = Some(spell(project)?);
    draft.notes.push("its whole folder is pinned, so a change there needs approval".to_owned());
    Ok(())
}

fn project_of(script: &Path, scope: &Scope) -> Option<PathBuf> {
    let mut folders = script.ancestors().skip(1).take_while(|up| !scope.home.starts_with(up));
    let is_top = |folder: &&Path| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists());
    folders.find(is_top).map(Path::to_owned)
}

pub fn spell(path: &Path) -> Result<String> {
    from_home(path.to_str().context("a path is not UTF-8")?)
}
