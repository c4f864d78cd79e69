//! The `.env` files that a server would see, which a review offers to hide.

use crate::base::{files, json, text};
use crate::enforce::sandbox::view::View;
use crate::policy::config::{Glob, Transport};
use crate::policy::spec::Spec;
use crate::tools::prove::secret_files;

pub struct EnvFiles {
    first: String,
    /// The globs that would hide them all.
    pub globs: Vec<Glob>,
}

impl EnvFiles {
    pub fn seen_by(spec: &Spec) -> Option<Self> {
        let entry = &spec.entry;
        let code = entry.path.as_ref().and_then(|path| spec.places.configured_path(path).ok());
        let sees_files = code.is_some() || entry.all_mounts().next().is_some();
        if !sees_files || entry.transport() == Transport::HostProcess {
            return None;
        }
        let code = Vec::from_iter(code.map(|folder| files::resolved(&folder)));
        let found = secret_files::find(&View::survey(spec, &code).ok()?, true).paths;
        let named = found.iter().filter_map(|path| Some((path, path.rsplit('/').next()?)));
        let named: Vec<_> =
            named.filter(|it| it.1 == ".env" || it.1.starts_with(".env.")).collect();
        let globs = named.iter().filter_map(|(_, name)| glob::Pattern::escape(name).parse().ok());
        let mut globs: Vec<Glob> = globs.filter(|glob| !entry.hide.contains(glob)).collect();
        globs.sort();
        globs.dedup();
        let first = named.first().filter(|_| !globs.is_empty())?.0.clone();
        Some(Self { first, globs })
    }

    pub fn question(&self) -> String {
        format!("It can read {}. Hide {} from it?", self.first, text::joined(&self.globs, ", "))
    }

    /// Gives the line for the entry, and the flags for `add`.
    pub fn warning(&self, spec: &Spec) -> String {
        let all = spec.entry.hide.iter().chain(&self.globs);
        let all = text::joined(all.map(|glob| json::quote(&glob.to_string())), ", ");
        let flags = self.globs.iter().flat_map(|glob| ["--hide".to_owned(), glob.to_string()]);
        let (first, flags) = (&self.first, text::shell_line(flags));
        format!(
            "it can read {first}; to stop that, put `hide = [{all}]` in its entry, or give `add` `{flags}`"
        )
    }
}
