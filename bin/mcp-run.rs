use std::process::ExitCode;

use clap::Parser;
use mcp_confine::commands::run;

/// Run one server in its sandbox, with this command's standard streams as the server's
///
/// It does not check approval; mcp-guard does. The exit status is the server's, or 125 if the
/// server could not be confined and started. Everything in the sandbox ends when this command is
/// killed or its parent dies.
#[derive(Parser)]
#[command(name = "mcp-run", version)]
pub struct Cli {
    #[command(flatten)]
    options: run::Options,
}

impl Cli {
    pub fn run(self) -> ExitCode {
        mcp_confine::cli::finish(run::run(&self.options))
    }
}

fn main() -> ExitCode {
    Cli::parse().run()
}
