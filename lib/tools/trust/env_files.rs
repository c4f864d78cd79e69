//! The `.env` files that a server would see, which a review offers to hide.

use std::path::{Path, PathBuf};

use crate::base::files;
use crate::enforce::sandbox::view::View;
use crate::policy::config::{Glob, Transport};
use crate::policy::spec::Spec;
use crate::tools::prove::secret_files;

pub struct EnvFiles {
    first: PathBuf,
    /// The globs that would hide them all.
    pub globs: Vec<Glob>,
}

impl EnvFiles {
    pub fn seen_by(spec: &Spec) -> Option<Self> {
        let entry = &spec.entry;
        let code = entry.path.as_ref().and_then(|path| spec.places.configured_path(path).ok());
        let sees_files = code.is_some() || entry.mounts.len() + entry.host_mounts.len() > 0;
        if !sees_files || entry.transport() == Transport::HostProcess {
            return None;
        }
        let code = Vec::from_iter(code.map(|folder| files::resolved(&folder)));
        let found = secret_files::find(&View::survey(spec, &code).ok()?, true).paths;
        let name_of = |path: &String| Some(Path::new(path).file_name()?.to_str()?.to_owned());
        let named = found.iter().filter_map(|path| Some((path, name_of(path)?)));
        let named: Vec<_> =
            named.filter(|(_, name)| name == ".env" || name.starts_with(".env.")).collect();
        let globs = named.iter().filter_map(|(_, name)| glob::Pattern::escape(name).parse().ok());
        let mut globs: Vec<Glob> = globs.filter(|glob| !entry.hide.contains(glob)).collect();
        globs.sort();
        globs.dedup();
        let first = named.first().filter(|_| !globs.is_empty())?.0.into();
        Some(Self { first, globs })
    }

    pub fn question(&self) -> String {
        let globs: Vec<_> = self.globs.iter().map(Glob::to_string).collect();
        format!("It can read {}. Hide {} from it?", self.first.display(), globs.join(", "))
    }

    /// Gives the line for the entry, and the flags for `add`.
    pub fn warning(&self, spec: &Spec) -> String {
        let all = spec.entry.hide.iter().chain(&self.globs);
        let all: Vec<_> = all.map(|glob| crate::base::json::quote(&glob.to_string())).collect();
        let flags = self.globs.iter().flat_map(|glob| ["--hide".to_owned(), glob.to_string()]);
        format!(
            "it can read {}; to stop that, put `hide = [{}]` in its entry, or give `add` `{}`",
            self.first.display(),
            all.join(", "),
            crate::base::text::shell_line(flags.collect::<Vec<_>>())
        )
    }
}
