//! What every runtime implements.

use std::ffi::{OsStr, OsString};

use anyhow::Result;

use super::engine::EngineClient;
use crate::enforce::sandbox::abilities::{Abilities, Account};
use crate::enforce::sandbox::instance::{Instance, Startup};
use crate::enforce::sandbox::plan::{Plan, PlanInputs};

/// What is known of a runtime before it is looked for on this machine.
pub struct Kind {
    /// Its name in `runtime = "…"`, in events and in reports.
    pub name: &'static str,
    pub abilities: Abilities,
    /// How it confines less, or otherwise, than the rest. `docs/sandboxes.md` has the same list.
    pub differences: &'static [&'static str],
    /// What else to try, if the entry asks for this runtime and it fails.
    pub alternatives: Option<&'static str>,
    /// Finds it on this machine, or says why it is unusable. Nothing is started.
    pub find: fn(&PlanInputs) -> Result<Box<dyn Runtime>>,
}

/// A way to make sandboxes that this machine has.
pub trait Runtime {
    fn kind(&self) -> &'static Kind;

    /// Those of its kind, less any that this machine's version turned out to lack.
    fn abilities(&self) -> Abilities {
        self.kind().abilities
    }

    fn account(&self, inputs: &PlanInputs) -> Account {
        Account { ids: inputs.person, is_nobody: false, has_own_user_namespace: false }
    }

    /// Fits a plan to this runtime's own limits, or refuses it. It may never grant more.
    fn check(&self, _plan: &mut Plan) -> Result<()> {
        Ok(())
    }

    /// The command line that starts `mcp-init` in the sandbox. It holds no secret, and not the
    /// server's command: both go over the control connection.
    fn argv(&self, plan: &Plan) -> Result<Argv>;

    /// The text of the policy that its argv names, if there is one.
    fn profile(&self, _plan: &Plan) -> Result<Option<String>> {
        Ok(None)
    }

    /// What other runtimes give and this one does not, beside limits. Each start names these.
    fn unenforced(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }

    /// Makes the sandbox, and returns when `mcp-init` is ready. No code of the server has run.
    fn launch(&self, plan: &Plan, startup: &Startup) -> Result<Instance>;

    /// Gives up a limit that `failure`, in lower case, says is unsupported. True if there was one,
    /// so that another try is worthwhile. The limit is then reported as not in force.
    fn drop_unsupported_limit(&mut self, _failure: &str) -> bool {
        false
    }

    /// What the person can do about a failure, if its cause is a known one.
    fn advice(&self, _failure: &str) -> Option<Advice> {
        None
    }

    /// The container engine behind it, if it runs images.
    fn engine(&self) -> Option<&EngineClient> {
        None
    }
}

pub struct Advice {
    /// One line, shown in place of the failure.
    pub summary: String,
    /// The steps that `mcp-trust doctor` prints.
    pub fix: String,
}

/// A command line, with the program first.
pub struct Argv(pub Vec<OsString>);

impl Argv {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self(vec![program.into()])
    }

    pub fn add<W: AsRef<OsStr>>(&mut self, words: impl IntoIterator<Item = W>) -> &mut Self {
        self.0.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// The words as text, for showing.
    pub fn shown(&self) -> Vec<String> {
        self.0.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}
