//! Guessing that a call works on the folder that its server starts in, though it names none.

use std::path::PathBuf;

use super::folders::{PATH_WORDS, access_for, lacks, names_a_folder};
use crate::base::json::Json;
use crate::mcp::protocol::Request;
use crate::policy::config::{Access, Effect};
use crate::policy::mounts;
use crate::policy::spec::Spec;

/// A parameter names the project if it has one of the first words and then one of the second.
const PROJECTS: [&str; 7] =
    ["repository", "repo", "project", "workspace", "working", "work", "root"];
const PLACES: [&str; 5] = ["root", "path", "dir", "directory", "folder"];

/// The parameters of a tool's input schema that seem to name the project, as `repo_root` and `cwd` do.
pub fn parameters(schema: &Json) -> Vec<String> {
    let Some(Json::Object(parameters)) = schema.get("properties") else { return Vec::new() };
    let is_project = |(name, about): &(&String, &Json)| {
        let name = name.to_ascii_lowercase().replace(['_', '-'], "");
        let rest = PROJECTS.iter().find_map(|word| name.strip_prefix(word));
        ["cwd", "root"].contains(&name.as_str())
            || rest.is_some_and(|it| PLACES.contains(&it))
            || PATH_WORDS.iter().any(|word| name.contains(word))
                && about.get("default").and_then(Json::as_str) == Some(".")
    };
    parameters.iter().filter(is_project).map(|(name, _)| name.clone()).collect()
}

/// The workspace, if a call names no folder and leaves out its tool's [`parameters`], and the
/// server cannot use the workspace as the tool needs to.
pub fn implied(
    spec: &Spec,
    request: &Request,
    effect: Effect,
    parameters: &[String],
) -> Option<(PathBuf, Access)> {
    parameters.first()?;
    let arguments = Json::parse(request.fields().get("arguments").unwrap_or("{}")).ok()?;
    let mut given = parameters.iter().filter_map(|name| arguments.get(name));
    if given.any(|it| *it != Json::Null && it.as_str() != Some(""))
        || names_a_folder(spec, &arguments)
    {
        return None;
    }
    let (workspace, access) = (&spec.places.workspace, access_for(spec, request, effect));
    lacks(&mounts::resolved(spec), workspace, access).then(|| (workspace.clone(), access))
}
