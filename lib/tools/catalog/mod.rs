//! The catalog: tested profiles of well-known servers, built in from `catalog/*.toml`.

mod listing;
mod profile;
mod program;

use std::sync::LazyLock;

use anyhow::{Result, anyhow};

pub use listing::Listing;
pub use profile::{Folders, Profile};

use crate::base::text;

/// The text of each profile, in the order of their names. `build.rs` writes the list.
const FILES: &[&str] = &include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

pub fn all() -> &'static [Profile] {
    static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
        let parse = |text| Profile::parse(text).expect("a unit test parses every profile");
        FILES.iter().copied().map(parse).collect()
    });
    &PROFILES
}

/// The profile with this name. The error suggests a similar one.
pub fn named(name: &str) -> Result<&'static Profile> {
    all().iter().find(|it| it.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = match text::nearest(name, all().iter().map(Profile::name)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`mcp-trust catalog` lists them".to_owned(),
        };
        anyhow!("the catalog has no profile named `{}`; {hint}", text::excerpt(name))
    })
}

/// The profile of a package or an image, at any version.
pub fn recognise(source: &str) -> Option<&'static Profile> {
    all().iter().find(|profile| profile.describes(source))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::policy::config::{self, Credential, CredentialUse, Position};

    #[test]
    fn every_profile_parses_and_passes_the_rules_of_the_config() {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/catalog")).unwrap();
        let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        assert_eq!(files.len(), FILES.len());
        for file in files {
            check(&file).unwrap_or_else(|error| panic!("{}: {error:#}", file.display()));
        }
    }

    fn check(file: &std::path::Path) -> Result<()> {
        let profile = Profile::parse(&fs::read_to_string(file)?)?;
        assert_eq!(file.file_stem().unwrap(), profile.name());
        assert_eq!(recognise(&profile.package()).unwrap().name(), profile.name());

        let mut entry = profile.server.clone();
        entry.env.extend(profile.settings.clone());
        entry.network = profile.network(&entry.env);
        let mut credentials = Vec::new();
        for (variable, key) in &profile.keys {
            let name = Profile::credential_name(&entry.name, variable)?;
            let position = Position::Env(variable.clone());
            let stand_in = key.stand_in;
            let used = CredentialUse { name: name.clone(), position, stand_in, as_file: false };
            entry.credentials.push(used);
            credentials.push(Credential { name, class: None, source: None, command: vec![] });
            assert!(entry.hosts().iter().any(|host| key.goes_to(host)), "{variable}");
            assert!(stand_in || (key.sent_as.is_empty() && key.not_to.is_empty()), "{variable}");
        }
        config::check_entry(&entry, &credentials)
    }

    #[test]
    fn a_package_is_recognised_by_its_registry_and_whole_name() {
        let name = |source| recognise(source).map(Profile::name);
        assert_eq!(name("npm:tavily-mcp@latest"), Some("tavily"));
        assert_eq!(name("pypi:MCP_Server.Time[extra]==1.0"), Some("time"));
        assert_eq!(name("mcp/notion:latest"), Some("notion"));
        for stranger in ["npm:mcp-server-time", "npm:server-github", "npm:tavily-mcp2", ""] {
            assert_eq!(name(stranger), None, "{stranger}");
        }
    }
}
