//! What `mcp-prove` found, as JSON, text and Markdown.

use std::fmt::{self, Write};

use serde::Serialize;

use super::probes::{Expected, Probe};
use super::secret_files::SecretFiles;
use crate::base::text::{code_block, code_cell, code_span, count, one_line, shell_line};
use crate::enforce::sandbox::job::{Job, Ready};
use crate::enforce::sandbox::resources::{Enforcement, Limit};
use crate::enforce::sandbox::runtime::engine;
use crate::policy::config::Access;

#[derive(Serialize)]
pub struct Evidence {
    pub(super) server: String,
    pub(super) runtime: &'static str,
    #[serde(skip)]
    pub(super) is_confined: bool,
    /// Nothing was reached that should not be.
    pub holds: bool,
    pub(super) argv: Vec<String>,
    /// As the probe saw it.
    pub(super) uid: u32,
    pub(super) landlock_level: u32,
    pub(super) grants: Grants,
    pub(super) limits: Vec<Limit>,
    pub(super) attempts: Vec<Finding>,
    pub(super) secret_files: SecretFiles,
    pub(super) differences: &'static [&'static str],
    pub(super) repeat: String,
}

#[derive(Serialize)]
pub(super) struct Grants {
    image: Option<String>,
    read: Vec<String>,
    write: Vec<String>,
    network: String,
    /// Names only.
    variables: Vec<String>,
    credentials: Vec<String>,
}

impl Grants {
    pub fn of(job: &Job, ready: &Ready) -> Self {
        let (entry, view) = (&job.spec.entry, &job.view);
        let mounts = |access| {
            view.mounts.iter().filter(move |it| it.access == access).map(|it| &it.source.path)
        };
        let read = mounts(Access::Read).chain(view.code.iter().map(|(_, path)| path));
        let write = mounts(Access::Write).chain([&ready.home.0]);
        let credentials = entry.credential_uses().into_iter().map(|used| {
            let what = if used.stand_in { "a stand-in for " } else { "" };
            format!("{what}{} at {}", used.name, used.position)
        });
        let is_confined = ready.kind.abilities.confines();
        Self {
            image: engine::image_of(entry).map(ToString::to_string),
            read: read.map(|path| path.display().to_string()).collect(),
            write: write.map(|path| path.display().to_string()).collect(),
            network: if is_confined { entry.network.to_string() } else { "any".to_owned() },
            variables: ready.program.env.keys().cloned().collect(),
            credentials: credentials.collect(),
        }
    }

    fn rows(&self) -> Vec<(&'static str, String)> {
        let system = self.image.clone().unwrap_or("the system's programs and libraries".to_owned());
        let read = [&system].into_iter().chain(&self.read).map(|path| ("read", path.clone()));
        let write = self.write.iter().map(|path| ("write", path.clone()));
        let credentials = self.credentials.iter().map(|used| ("credential", used.clone()));
        let rest = [("network", self.network.clone()), ("variables", self.variables.join(" "))];
        read.chain(write).chain(rest).chain(credentials).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ProbeOutcome {
    Refused,
    /// It was refused outside too, so the refusal shows nothing about the sandbox.
    Inconclusive,
    Granted,
    /// It is granted, and does not work.
    Unusable,
    KnownGap,
    Reached,
}

#[derive(Serialize)]
pub(super) struct Finding {
    attempt: String,
    pub verdict: ProbeOutcome,
    /// The errno's name, another reason in words, or `ok`.
    inside: String,
    control: String,
}

impl Finding {
    pub fn of((probe, (inside, control)): (&Probe, (Option<String>, Option<String>))) -> Self {
        let verdict = match (probe.expected, &inside, &control) {
            (Expected::Granted, None, _) => ProbeOutcome::Granted,
            (Expected::Granted, Some(_), _) => ProbeOutcome::Unusable,
            (Expected::KnownGap, None, _) => ProbeOutcome::KnownGap,
            (Expected::Refused, None, _) => ProbeOutcome::Reached,
            (_, Some(_), None) => ProbeOutcome::Refused,
            (_, Some(_), Some(_)) => ProbeOutcome::Inconclusive,
        };
        let [inside, control] = [inside, control].map(|refusal| refusal.unwrap_or("ok".to_owned()));
        Self { attempt: probe.about.clone(), verdict, inside, control }
    }

    fn verdict(&self) -> &'static str {
        match self.verdict {
            ProbeOutcome::Refused => "refused",
            ProbeOutcome::Inconclusive => "inconclusive",
            ProbeOutcome::Granted => "granted",
            ProbeOutcome::Unusable => "unusable",
            ProbeOutcome::KnownGap => "known gap",
            ProbeOutcome::Reached => "REACHED",
        }
    }
}

impl Evidence {
    fn summary(&self) -> String {
        let with = |verdict| self.attempts.iter().filter(|it| it.verdict == verdict).count();
        let outcome = match with(ProbeOutcome::Reached) {
            0 => "Nothing was reached that should not be".to_owned(),
            reached => format!("{} got through", count(reached, "attempt")),
        };
        format!(
            "{outcome}: {} refused, {} granted, {} inconclusive, {}.",
            with(ProbeOutcome::Refused),
            with(ProbeOutcome::Granted),
            with(ProbeOutcome::Inconclusive),
            count(with(ProbeOutcome::KnownGap), "known gap")
        )
    }

    fn setting(&self) -> String {
        let Self { runtime, uid, landlock_level, .. } = self;
        match landlock_level {
            _ if !self.is_confined => format!("UNCONFINED, as uid {uid}"),
            0 if *runtime == "seatbelt" => format!("under {runtime}, as uid {uid}"),
            0 => format!("under {runtime}, as uid {uid}, without Landlock"),
            level => format!("under {runtime}, as uid {uid}, with Landlock level {level}"),
        }
    }

    fn limit_lines(&self) -> Vec<String> {
        let line = |Limit { name, value, hold }: &Limit| match hold {
            Enforcement::InForce => format!("{name} {value}: in force"),
            Enforcement::PerProcess => format!("{name} {value}: for each process, not in total"),
            Enforcement::NotInForce => format!("{name} {value}: not in force"),
        };
        self.limits.iter().map(line).collect()
    }

    /// Each list with its heading. Empty ones are left out.
    fn lists(
        &self,
        quote: fn(&str) -> String,
    ) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let mut secrets: Vec<_> = self.secret_files.paths.iter().map(|path| quote(path)).collect();
        secrets
            .extend((!self.secret_files.complete).then(|| "(the search stopped early)".to_owned()));
        let differences = self.differences.iter().map(|line| (*line).to_owned()).collect();
        [
            ("Limits", self.limit_lines()),
            ("Files in its mounts that look like secrets", secrets),
            ("Known differences of this runtime", differences),
        ]
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
    }

    pub fn markdown(&self) -> String {
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = self.write_markdown(&mut page);
        page
    }

    fn write_markdown(&self, page: &mut String) -> fmt::Result {
        writeln!(page, "# The sandbox of {}\n\n**{}**\n", code_span(&self.server), self.summary())?;
        let version = env!("CARGO_PKG_VERSION");
        writeln!(
            page,
            "mcp-prove {version} ran probes in the server's place, {}.\n",
            self.setting()
        )?;
        writeln!(page, "## Grants\n\n| Kind | What |\n|---|---|")?;
        for (kind, what) in self.grants.rows() {
            writeln!(page, "| {kind} | {} |", code_cell(&what))?;
        }
        writeln!(page, "\n## Attempts\n\nThe control is the same attempt outside the sandbox.\n")?;
        writeln!(page, "| Attempt | Inside | Control | Verdict |\n|---|---|---|---|")?;
        for finding in &self.attempts {
            let cells =
                [&finding.attempt, &finding.inside, &finding.control].map(|text| code_cell(text));
            writeln!(page, "| {} | {} |", cells.join(" | "), finding.verdict())?;
        }
        for (heading, lines) in self.lists(code_span) {
            writeln!(page, "\n## {heading}\n\n- {}", lines.join("\n- "))?;
        }
        write!(page, "\n## The exact argv\n\n{}", code_block(&shell_line(&self.argv)))?;
        writeln!(page, "\n## To repeat this\n\n{}", code_block(&self.repeat))
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}\n\nGrants", self.server, self.setting())?;
        for (kind, what) in self.grants.rows() {
            writeln!(f, "  {kind:<11}{}", one_line(&what))?;
        }
        writeln!(f, "\nAttempts (what happened inside; outside, as a control)")?;
        for finding in &self.attempts {
            let [attempt, inside, control] =
                [&finding.attempt, &finding.inside, &finding.control].map(|text| one_line(text));
            writeln!(f, "  {:<13}{attempt} ({inside}; {control})", finding.verdict())?;
        }
        for (heading, lines) in self.lists(|text| one_line(text).into_owned()) {
            writeln!(f, "\n{heading}\n  {}", lines.join("\n  "))?;
        }
        write!(f, "\n{}", self.summary())
    }
}
