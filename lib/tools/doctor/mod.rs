//! `mcp-trust doctor`: what works on this machine, and the fix for what does not.

mod modes;
mod rehearsal;

use std::{fmt, fs};

use anyhow::Result;
use serde::Serialize;

use crate::base::places::{self, Places};
use crate::base::{layout, text};
use crate::enforce::sandbox::machine::{self, Machine, PROFILED_BWRAP, SYSTEM_BWRAP};
use crate::enforce::{code, confirm, sandbox};
use crate::policy::config::{Effect, Registry};
use crate::policy::spec::Catalog;
use crate::tools::trust::list::{Listing, State};
use crate::tools::{diagnose, import};

/// The commands that other commands start.
const STEPS: [&str; 8] = [
    "mcp-bind",
    "mcp-egress",
    "mcp-guard",
    "mcp-http",
    "mcp-init",
    "mcp-run",
    "mcp-session",
    "mcp-sweep",
];

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Findings(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    check: String,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    Ok,
    /// Worth knowing, but nothing that is configured depends on it.
    Note,
    Problem,
}

impl Findings {
    pub fn gather(places: &Places) -> Self {
        let mut findings = Self::default();
        if cfg!(target_os = "linux") {
            findings.ok("system", "contained servers need Linux, and this is Linux");
        } else {
            let detail = "this release is built for macOS, but has never been run on a Mac";
            findings.add("system", Status::Note, detail, "check each server with `mcp-prove NAME`");
        }
        findings.check_machine();
        findings.check_commands();
        match Catalog::open(places.clone()) {
            Ok(catalog) => {
                let servers = text::count(catalog.config.servers.len(), "server");
                findings.ok("config", format!("{servers} in {}", places.config.display()));
                findings.check_runtimes(&catalog);
                findings.check_limits();
                findings.check_installers(&catalog);
                findings.check_confirms(&catalog);
                findings.check_modes(&catalog);
                findings.check_servers(&catalog);
            }
            Err(error) => {
                let fix = "mend that file; the other checks need it";
                findings.add("config", Status::Problem, format!("{error:#}"), fix);
            }
        }
        findings.check_clients(places);
        findings
    }

    pub fn has_problem(&self) -> bool {
        self.0.iter().any(|finding| finding.status == Status::Problem)
    }

    fn ok(&mut self, check: &str, detail: impl Into<String>) {
        self.add(check, Status::Ok, detail, "");
    }

    /// Adds a finding. `fix` is empty if the detail already includes it.
    fn add(&mut self, check: &str, status: Status, detail: impl Into<String>, fix: &str) {
        let fix = (!fix.is_empty()).then(|| fix.to_owned());
        self.0.push(Finding { check: check.to_owned(), status, detail: detail.into(), fix });
    }

    fn check_machine(&mut self) {
        let machine = Machine::this();
        if let Some(description) = machine.description() {
            self.add("machine", Status::Note, description, "");
        }
        if let (Ok(copy), Ok(original)) = (fs::read(PROFILED_BWRAP), fs::read(SYSTEM_BWRAP))
            && copy != original
        {
            let detail = format!("{PROFILED_BWRAP} lacks the latest update of {SYSTEM_BWRAP}");
            self.add("apparmor", Status::Problem, detail, &machine::apparmor_command());
        }
        // Many guides recommend this profile, and so did an earlier `doctor`.
        let common = "/etc/apparmor.d/bwrap";
        if machine == Machine::AppArmor
            && fs::read_to_string(common).is_ok_and(|it| it.contains("flags=(unconfined)"))
        {
            let detail = format!("{common} lets every program get around AppArmor's restriction");
            let install = machine::apparmor_command();
            let fix = format!("sudo apparmor_parser -R {common} && sudo rm {common} && {install}");
            self.add("apparmor", Status::Note, detail, &fix);
        }
    }

    fn check_commands(&mut self) {
        match STEPS.iter().try_for_each(|step| places::sibling(step).map(drop)) {
            Ok(()) => self.ok("commands", "all are installed side by side"),
            Err(error) => return self.add("commands", Status::Problem, error.to_string(), ""),
        }
        match places::sibling("mcp-init")
            .and_then(|init| sandbox::runtime::check_init_for_images(&init))
        {
            Ok(()) => self.ok("mcp-init", "it is static, so it runs in any image"),
            Err(error) => self.add("mcp-init", Status::Note, format!("{error:#}"), ""),
        }
    }

    /// Tries each runtime. One that fails is not a problem while another works; each server's own
    /// line says whether it has one.
    fn check_runtimes(&mut self, catalog: &Catalog) {
        let diagnoses = diagnose::diagnose(catalog);
        let status =
            if diagnoses.iter().any(|it| it.works) { Status::Note } else { Status::Problem };
        for found in diagnoses {
            let status = if found.works { Status::Ok } else { status };
            self.add(found.runtime, status, found.detail, &found.fix.unwrap_or_default());
        }
    }

    /// Only a note: a server that sets such a limit does not start, and its own line says so.
    fn check_limits(&mut self) {
        if crate::os::IS_MACOS {
            return;
        }
        match sandbox::resources::without_control_group() {
            None => self.ok("limits", "a control group can enforce each one that an entry sets"),
            Some((keys, fix)) => {
                let detail = format!("no control group can be had for `{}`", keys.join("`, `"));
                self.add("limits", Status::Note, detail, &fix);
            }
        }
    }

    fn check_installers(&mut self, catalog: &Catalog) {
        for (registry, program, fix) in [
            (Registry::Npm, "npm", "install Node.js with npm"),
            (Registry::Pypi, "uv", "install uv, as with `pipx install uv`"),
        ] {
            let packages = catalog.config.servers.iter().filter_map(|it| it.package.as_ref());
            let is_used = packages.into_iter().any(|package| package.registry == registry);
            match code::find_program(program) {
                Ok(path) => self.ok(program, path.display().to_string()),
                Err(_) if is_used => {
                    self.add(
                        program,
                        Status::Problem,
                        "it is not on PATH, so `pull` will fail",
                        fix,
                    );
                }
                Err(_) => self.add(program, Status::Note, "it is not on PATH", fix),
            }
        }
    }

    fn check_confirms(&mut self, catalog: &Catalog) {
        let tools = catalog.config.servers.iter().flat_map(|entry| entry.tools.values());
        let confirmed = tools.filter(|tool| tool.on && tool.effect != Effect::Read).count();
        let fix = "write confirm = [\"mcp-confirm\", \"--dialog\"] under [mcp], \
                   or keep `mcp-confirm` running in a terminal";
        match catalog.config.settings.confirm.first() {
            Some(program) => match confirm_program(&catalog.places, program) {
                Ok(path) => self.ok("confirm", format!("questions go to {path}")),
                Err(error) => self.add("confirm", Status::Problem, format!("{error:#}"), fix),
            },
            None if confirm::is_terminal_waiting() => self.ok("confirm", "mcp-confirm is running"),
            None if confirmed == 0 => self.ok("confirm", "no tool that is on needs one"),
            None => {
                let detail = format!(
                    "calls to {} need a confirm, and are refused in a client without elicitation",
                    text::count(confirmed, "tool")
                );
                self.add("confirm", Status::Note, detail, fix);
            }
        }
    }

    fn check_modes(&mut self, catalog: &Catalog) {
        let before = self.0.len();
        for modes::TooOpen { detail, fix } in modes::too_open(catalog) {
            self.add("modes", Status::Problem, detail, &fix);
        }
        if let Err(error) = places::run_folder() {
            self.add("modes", Status::Problem, format!("{error:#}"), "");
        }
        if self.0.len() == before {
            self.ok("modes", "no other user can change the config or read the data");
        }
    }

    fn check_clients(&mut self, places: &Places) {
        let found = import::unwrapped_servers(places);
        if found.is_empty() {
            self.ok("clients", "no known client starts a server by itself");
        }
        for import::Unwrapped { file, servers, fix } in found {
            match servers {
                Ok(names) => {
                    let names = text::excerpt(&names.join(", "));
                    let detail = format!("{} starts these unconfined: {names}", file.display());
                    self.add("clients", Status::Problem, detail, &fix);
                }
                Err(error) => {
                    let fix = format!("mend that file, then run `{fix}`");
                    self.add("clients", Status::Note, format!("{error:#}"), &fix);
                }
            }
        }
    }

    fn check_servers(&mut self, catalog: &Catalog) {
        let rows = match Listing::of(catalog) {
            Ok(listing) => listing.0,
            Err(error) => return self.add("lock", Status::Problem, format!("{error:#}"), ""),
        };
        for row in rows {
            let check = format!("server {}", row.name);
            if let Some(note) = row.note {
                self.add("lock", Status::Note, format!("{}: {note}", row.name), "");
            }
            if row.dev {
                let fix = "when it is finished, remove `dev` from its entry and approve it again";
                self.add(&check, Status::Note, crate::policy::config::Entry::DEV_MODE, fix);
            }
            let is_unconfined = row.is_unconfined;
            if row.reason.is_none()
                && let Err(failure) = rehearsal::rehearse(catalog, &row.name)
            {
                self.add(&check, Status::Problem, failure.detail, &failure.fix);
                continue;
            }
            match (row.state, row.reason) {
                (_, None) if is_unconfined => {
                    let fix = "remove `transport` from its entry, and approve it again";
                    self.add(&check, Status::Note, "it runs UNCONFINED", fix);
                }
                (_, None) => self.ok(&check, "approved and ready"),
                (state @ (State::Disabled | State::Elsewhere), Some(reason)) => {
                    self.add(&check, Status::Note, format!("{state}: {reason}"), "");
                }
                (state, Some(reason)) => {
                    self.add(&check, Status::Problem, format!("{state}: {reason}"), "");
                }
            }
        }
        for name in catalog.lock.names().filter(|it| catalog.config.server(it.as_str()).is_err()) {
            let detail = format!("it approves `{name}`, which the config does not have");
            self.add("lock", Status::Note, detail, &format!("mcp-trust remove {name}"));
        }
    }
}

fn confirm_program(places: &Places, program: &str) -> Result<String> {
    let command = confirm::program_command(places, program)?;
    let found = code::find_program(&command.get_program().to_string_lossy())?;
    Ok(found.display().to_string())
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.0.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
        for Finding { check, status, detail, fix } in &self.0 {
            let status = match status {
                Status::Ok => "ok",
                Status::Note => "note",
                Status::Problem => "PROBLEM",
            };
            let lead = format!("{status:8}{check:width$}  ");
            f.write_str(&layout::hanging(&lead, &detail.replace('\n', " ")))?;
            // A fix may be pasted into a shell, so its lines stay as they are.
            for (index, line) in fix.iter().flat_map(|fix| fix.lines()).enumerate() {
                match index {
                    0 => writeln!(f, "{:1$}fix: {line}", "", lead.len())?,
                    _ => writeln!(f, "{line}")?,
                }
            }
        }
        Ok(())
    }
}
