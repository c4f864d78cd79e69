//! Importing one entry from a client's file, and preparing to wrap it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::admit::{Admission, free_name};
use super::args::ImportArgs;
use super::file::{ClientFile, Launch, Listed};
use super::foreign::Foreign;
use super::readiness::{self, Readiness};
use super::records::Origins;
use super::report::{Progress, Row, Server};
use super::translate::{Scope, translate};
use super::{own_pin, shared, timeouts, wrap};
use crate::base::cli::output;
use crate::base::places::{self, Places, from_home};
use crate::base::secrets::hide_shapes;
use crate::base::{files, text};
use crate::policy::config::{Config, Name};
use crate::policy::spec::{Catalog, Spec};

pub struct Move<'a> {
    pub places: &'a Places,
    pub args: &'a ImportArgs,
    pub file: &'a ClientFile,
    pub listed: &'a Listed,
}

impl Move<'_> {
    /// Imports the entry, and returns its report row and, if it is ready, the launch keys that wrap
    /// it. Errors go into the row, so that one entry cannot stop the others.
    pub fn make(&self) -> (Row, Option<Launch>) {
        let listed = self.listed;
        let mut row = Row {
            name: listed.name().to_owned(),
            project: listed.project.clone(),
            state: if listed.is_disabled() { Progress::Off } else { Progress::Unconfined },
            server: None,
            reason: None,
            notes: Vec::new(),
            spec: None,
            needs_approval: false,
        };
        if listed.is_wrapped() {
            let reason = self.check_wrapped(&mut row.notes).err().map(|error| format!("{error:#}"));
            return (Row { state: Progress::Wrapped, reason, ..row }, None);
        }
        let launch = self.advance(&mut row).unwrap_or_else(|error| fail(&mut row, &error));
        (row, launch)
    }

    /// Brings the row of an imported entry up to date, after its server was reviewed.
    pub fn resume(&self, row: &mut Row, reviewed: &Spec) -> Option<Launch> {
        (row.reason, row.needs_approval) = (None, false);
        let places = reviewed.places.clone();
        self.assess(places, reviewed.name(), row).unwrap_or_else(|error| fail(row, &error))
    }

    /// Checks that a wrapped entry still works, since its server may have been removed or the
    /// commands moved.
    fn check_wrapped(&self, notes: &mut Vec<String>) -> Result<()> {
        let words = Foreign::read(&self.listed.value)?.words;
        let Some((program, args)) = words.split_first() else { return Ok(()) };
        let undo = "`mcp-trust unwrap` puts the old entry back";
        ensure!(
            !program.contains('/') || Path::new(program).is_file(),
            "it cannot start, since {} is gone; {undo}",
            text::excerpt(program)
        );
        ensure!(
            self.listed.value["oauth_resource"].is_null(),
            "Codex refuses its whole config while `oauth_resource` is in this entry; take it out"
        );
        let config = args.iter().skip_while(|word| *word != "--config").nth(1);
        let mut config = config.map_or(self.places.config.clone(), PathBuf::from);
        if args.iter().any(|word| word == "--project") {
            let workspace = files::resolved(files::folder_of(&self.file.location.path));
            config = Places { workspace, ..self.places.clone() }.of_nearest_project()?.config;
        } else {
            ensure!(
                !self.places.is_project,
                "it is wrapped for this machine alone; {undo}, to share it"
            );
        }
        if config != self.places.config {
            notes.push(format!("it is confined as another config says: {}", config.display()));
        }
        if let Some(name) = args.first().filter(|word| !word.starts_with('-')) {
            ensure!(
                Config::load(&config)?.server(name).is_ok(),
                "it cannot start, since its server is not in {}; {undo}",
                config.display()
            );
        }
        Ok(())
    }

    fn advance(&self, row: &mut Row) -> Result<Option<Launch>> {
        let scope = self.scope()?;
        let mut places = self.places.clone();
        if !places.is_project {
            places.workspace.clone_from(&scope.workspace);
        }
        let Some(name) = self.find_or_import(&Catalog::open(places.clone())?, &scope, row)? else {
            return Ok(None);
        };
        self.assess(places, &name, row)
    }

    /// Finds out whether the entry's server is ready, and gives the launch keys if so.
    fn assess(&self, places: Places, name: &Name, row: &mut Row) -> Result<Option<Launch>> {
        let spec = Catalog::open(places.clone())?.spec(name.as_str())?;
        row.spec = Some(spec.clone());
        row.server = Some(Server::of(&spec.entry));
        if row.state == Progress::Off && spec.entry.disabled {
            return Ok(None);
        }
        row.state = if row.state == Progress::Off { Progress::Off } else { Progress::Imported };

        match readiness::of(&spec, self.file.location.client)? {
            Readiness::Ready { notes } => {
                row.notes.extend(notes);
                if !spec.entry.mounts.is_empty() && self.follows_the_client() && !places.is_project
                {
                    let server = spec.in_a_command();
                    row.notes
                        .push(format!("in each other project, run `mcp-trust approve {server}`"));
                }
                let location = &self.file.location;
                own_pin::check_is_unpinned(&Catalog::open(places)?, &location.path)?;
                if location.is_of_a_plugin() {
                    let note = "an update of its plugin unwraps it; `mcp-trust doctor` tells you";
                    row.notes.push(note.to_owned());
                }
                row.state = Progress::Ready;
                return wrap::launch_for(self.file, self.listed, &spec).map(Some);
            }
            Readiness::NeedsApproval => {
                row.needs_approval = true;
                let mut command = format!("mcp-trust approve {}", spec.in_a_command());
                if places.workspace != self.places.workspace {
                    let folder = text::shell_line([places.workspace.to_string_lossy()]);
                    command += &format!(" --workspace {folder}");
                }
                row.reason = Some(format!("review and approve it: `{command}`"));
            }
            Readiness::Blocked(reason) => row.reason = Some(reason),
        }
        Ok(None)
    }

    /// Finds the entry's server in the config, or adds it. Returns `None` for a new one in a dry
    /// run.
    fn find_or_import(
        &self,
        catalog: &Catalog,
        scope: &Scope,
        row: &mut Row,
    ) -> Result<Option<Name>> {
        let (listed, config) = (self.listed, &catalog.config);
        let mut origins = Origins::load(self.places)?;
        let chosen = self.args.server_for(listed.name()).map(str::parse::<Name>).transpose()?;
        let existing = match &chosen {
            Some(name) => config.server(name.as_str()).is_ok().then(|| name.clone()),
            None => origins.server_of(listed, config),
        };
        if let Some(name) = existing {
            if chosen.is_some() && !self.args.dry_run {
                origins.note(listed, &name, false)?;
            }
            if !self.args.hosts_for(listed.name()).is_empty() {
                row.notes
                    .push(format!("--network is for new entries; see `mcp-trust allow {name}`"));
            }
            return Ok(Some(name));
        }

        let admission = self.admit(chosen, catalog, scope)?;
        let name = admission.entry.name.clone();
        if !self.args.dry_run {
            // Record the origin first, so that a run killed in between does not add the server
            // twice.
            origins.note(listed, &name, true)?;
            admission.write(catalog)?;
        }
        row.server = Some(Server::of(&admission.entry));
        row.state = if listed.is_disabled() { Progress::Off } else { Progress::Imported };
        row.notes = admission.notes;
        Ok((!self.args.dry_run).then_some(name))
    }

    fn admit(&self, chosen: Option<Name>, catalog: &Catalog, scope: &Scope) -> Result<Admission> {
        let listed = self.listed;
        let foreign = Foreign::read(&listed.value)?;
        // A name that is only in the lock counts as taken, or the new server would inherit its
        // approval.
        let is_taken = |name: &Name| {
            let servers = catalog.config.servers.iter().map(|entry| &entry.name);
            let mut names = servers.chain(catalog.lock.names());
            names.any(|other| other.as_str().eq_ignore_ascii_case(name.as_str()))
        };
        let name = chosen.map_or_else(|| free_name(listed.name(), is_taken), Ok)?;
        let mut draft = translate(name, foreign, scope, &self.args.hosts_for(listed.name()))?;
        if catalog.config.server(listed.name()).is_ok() {
            let flag = text::shell_line([format!("{0}={0}", listed.name())]);
            draft.notes.push(format!("another server has its name; to use that one: --as {flag}"));
        }
        draft.entry.disabled = listed.is_disabled();
        if listed.project.is_some() {
            draft.entry.workspaces = Some(vec![from_home(&scope.workspace.to_string_lossy())?]);
        }
        if catalog.places.is_project {
            shared::adapt(&mut draft, &scope.workspace, &catalog.places)?;
        }
        let (entry, location) = (&mut draft.entry, &self.file.location);
        draft.notes.extend(timeouts::carry_over(&listed.value, location.client, entry));
        draft.notes.extend(own_pin::ignore_configs(entry, &catalog.places, &location.path));
        own_pin::make_portable(entry, &catalog.places);
        if catalog.places.is_project {
            shared::check_is_portable(entry, &catalog.places)?;
        }
        if entry.url.is_none() && entry.mounts.is_empty() && !listed.value["cwd"].is_null() {
            let note = "it starts in its private home, since nothing of its `cwd` is mounted";
            draft.notes.push(note.to_owned());
        }
        if let Some(source) = draft.package.as_ref().or(draft.image.as_ref()) {
            output::say_routine(format_args!("pinning {}", text::excerpt(source)));
        }
        Admission::of(draft, catalog)
    }

    fn follows_the_client(&self) -> bool {
        self.listed.project.is_none() && self.listed.value["cwd"].is_null()
    }

    /// The scope for the entry's placeholders. Its workspace is the folder in which the client
    /// starts the server.
    fn scope(&self) -> Result<Scope> {
        let location = &self.file.location;
        let mut scope = Scope {
            workspace: self.listed.project.as_ref().unwrap_or(&self.places.workspace).clone(),
            home: places::home()?,
            may_be_anyones: self.places.is_project
                || location.may_be_cloned()
                || location.is_of_a_plugin(),
            is_fixed: !self.follows_the_client(),
            plugin: location.plugin_folder().to_owned(),
            config_folder: files::folder_of(&location.path).to_owned(),
            has_bare_variables: location.client.is_some_and(|it| it.facts().has_bare_variables),
        };
        let cwd = self.listed.value["cwd"].as_str().unwrap_or(".");
        let folder = scope.path(cwd, &mut Vec::new())?;
        scope.workspace =
            folder.canonicalize().with_context(|| format!("its folder {}", folder.display()))?;
        Ok(scope)
    }
}

fn fail(row: &mut Row, error: &anyhow::Error) -> Option<Launch> {
    let flag = format!("--network {}=", text::shell_line([&row.name]));
    row.reason = Some(hide_shapes(&format!("{error:#}")).replace("--network NAME=", &flag));
    None
}
