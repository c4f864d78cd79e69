use std::process::ExitCode;

use clap::Parser;
use mcp_confine::commands::http;

/// Make a remote MCP server look like one on stdio
///
/// Reads JSON-RPC messages from standard input, one on each line, and writes the server's to
/// standard output. It speaks streamable HTTP in both eras and the HTTP+SSE transport of 2024, and
/// adds the entry's credentials to each request that their bindings allow. It checks no pin:
/// mcp-guard does that.
#[derive(Parser)]
#[command(name = "mcp-http", version, mut_arg("name", |it| it.help("A server of the config")))]
pub struct Cli {
    #[command(flatten)]
    args: http::Args,
}

fn main() -> ExitCode {
    mcp_confine::cli::finish(http::run(&Cli::parse().args))
}
