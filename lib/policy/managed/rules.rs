//! The rules of one policy file, and their verdict on one thing that a server needs.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Deserializer, de};

use super::sources::{Origin, Pattern};
use crate::base::net::HostRule;
use crate::base::text::excerpt;
use crate::base::{files, places};
use crate::policy::config::{self, Access, Age, Ask, Name, Network};

/// One thing that a server asks for, and that a rule may forbid.
pub enum Need {
    /// Running with no sandbox.
    Unconfined,
    AnyPublicHost,
    DevMode,
    Source(Origin),
    Host(HostRule),
    /// A file or folder, with no links in its path.
    Path(PathBuf, Access),
    Ask(Ask),
    /// The real value of a key, in the hands of a local server.
    RealKey(Name),
    /// Packages whose releases are known to be at least this old.
    Releases(Duration),
}

/// An absent key forbids nothing.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    allow_host_mcp: Option<bool>,
    allow_public: Option<bool>,
    allow_dev: Option<bool>,
    pub sources: Option<Vec<Pattern>>,
    hosts: Option<Vec<HostRule>>,
    #[serde(deserialize_with = "guarded_paths")]
    pub never_mount: Vec<Guarded>,
    ask: Option<Ask>,
    require_stand_ins: bool,
    pub min_release_age: Option<Age>,
    #[serde(skip)]
    pub own_file: Option<Guarded>,
}

/// A path that a rule protects, looked up when the policy is read.
pub struct Guarded {
    pub real: PathBuf,
    /// Whoever can replace one of these links chooses what the path means.
    links: Vec<PathBuf>,
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self> {
        // A failed download leaves such a file, and so does an editor in the middle of saving.
        ensure!(!text.trim().is_empty(), "it is empty; a policy with no rules needs a comment");
        let rules: Self = config::parse_toml(text)?;
        ensure!(
            !Network::of(rules.hosts.clone().unwrap_or_default()).is_public(),
            "`hosts` cannot hold \"public\"; leave `hosts` out to allow every host"
        );
        Ok(rules)
    }

    /// The rule that forbids `need`, and what it forbids, in words.
    pub fn verdict(&self, need: &Need) -> Option<(&'static str, String)> {
        let limit_on_hosts = match (self.allow_public, &self.hosts) {
            (Some(false), _) => Some("allow_public"),
            (_, hosts) => hosts.as_ref().map(|_| "hosts"),
        };
        match need {
            // Nothing holds such a process to a rule about hosts or folders.
            Need::Unconfined => (self.allow_host_mcp == Some(false))
                .then_some("allow_host_mcp")
                .or(limit_on_hosts)
                .or((!self.never_mount.is_empty()).then_some("never_mount"))
                .map(|rule| (rule, "an UNCONFINED host process, which reaches everything".into())),
            Need::AnyPublicHost => {
                limit_on_hosts.map(|rule| (rule, "the network \"public\"; list its hosts".into()))
            }
            Need::DevMode => {
                (self.allow_dev == Some(false)).then(|| ("allow_dev", "`dev = true`".into()))
            }
            Need::Source(origin) => {
                let is_listed = self.sources.as_ref()?.iter().any(|it| it.matches(origin));
                (!is_listed).then(|| ("sources", format!("the source {origin}")))
            }
            Need::Host(rule) => (!rule.is_within(self.hosts.as_ref()?))
                .then(|| ("hosts", format!("the host {rule}"))),
            Need::Path(path, access) => self.verdict_on_path(path, *access),
            Need::Ask(ask) => {
                let loosest = self.ask.filter(|loosest| ask < loosest)?;
                Some(("ask", format!("`ask = \"{ask}\"`; the loosest is \"{loosest}\"")))
            }
            Need::RealKey(name) => self.require_stand_ins.then(|| {
                ("require_stand_ins", format!("giving it `{name}` itself, and not a stand-in"))
            }),
            Need::Releases(known) => {
                let least = self.min_release_age.filter(|least| *known < least.duration())?;
                let fix = "`mcp-trust pull` asks the registry";
                let what = format!("releases that are not known to be {least} old; {fix}");
                Some(("min_release_age", what))
            }
        }
    }

    fn verdict_on_path(&self, path: &Path, access: Access) -> Option<(&'static str, String)> {
        let shown = path.display();
        let can_change = |it: &&Guarded| {
            access == Access::Write
                && it.links.iter().chain([&it.real]).any(|inner| inner.starts_with(path))
        };
        let overlaps = |it: &&Guarded| it.real.starts_with(path) || path.starts_with(&it.real);
        if let Some(guarded) = self.never_mount.iter().find(|it| overlaps(it) || can_change(it)) {
            let real = guarded.real.display();
            return Some(("never_mount", format!("showing it {shown}, which overlaps {real}")));
        }
        let what = format!("writing in {shown}, where it could change that policy");
        self.own_file.as_ref().filter(can_change).map(|_| ("never_mount", what))
    }
}

impl Guarded {
    pub fn at(path: &Path) -> Self {
        Self { real: files::resolved(path), links: files::links_on_the_way(path).collect() }
    }
}

/// Reads `never_mount`. `~` is both the account's home and `HOME`, which anyone can set.
fn guarded_paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Guarded>, D::Error> {
    let account = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
    let homes: Vec<_> = places::home().into_iter().chain(account).collect();
    let mut guarded = Vec::new();
    for written in Vec::<String>::deserialize(from)? {
        let path = Path::new(&written);
        let is_plain =
            !written.contains('*') && path.components().all(|it| it != Component::ParentDir);
        match path.strip_prefix("~") {
            Ok(rest) if is_plain && !homes.is_empty() => {
                guarded.extend(homes.iter().map(|home| Guarded::at(&home.join(rest))));
            }
            _ if is_plain && path.is_absolute() => guarded.push(Guarded::at(path)),
            _ => {
                return Err(de::Error::custom(format!(
                    "`{}`: a path in `never_mount` starts with `/` or `~/`, and has no `*` or `..`",
                    excerpt(&written)
                )));
            }
        }
    }
    Ok(guarded)
}
