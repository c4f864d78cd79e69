use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcp_confine::cli;
use mcp_confine::commands::{bind, http};
use mcp_confine::flags::{FormatArgs, PlaceArgs};

/// Keep credentials, and say which hosts each may go to
///
/// A credential is a name for a secret value. A binding lets one class of credential go to one
/// host. No value is ever printed, logged, or written to the config.
#[derive(Parser)]
#[command(name = "mcp-bind", version)]
pub struct Cli {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    places: PlaceArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Store a credential's value, from a hidden prompt or standard input
    Set(bind::SetArgs),
    /// Show the credentials and their bindings, without values
    List(FormatArgs),
    /// Delete a credential's value and, if no server uses it, the credential and its bindings
    Remove(bind::RemoveArgs),
    /// Let a class of credential go to a host
    Grant(bind::GrantArgs),
    /// Take a binding away; running sessions lose it at their next call
    Revoke(bind::RevokeArgs),
    /// Log in to a remote server with OAuth, in a browser
    ///
    /// A server that has no credential yet is given one, named NAME-login. A later login keeps the
    /// scopes of the last, and adds those that the server has asked for since.
    Login(Box<http::LoginArgs>),
    /// Delete a login's tokens, and ask its provider to revoke them
    Logout(http::LogoutArgs),
    /// Refresh a login's token, if half of its life has passed
    ///
    /// Sessions do this by themselves: mcp-run and mcp-egress run it for a contained server.
    Refresh(http::RefreshArgs),
    /// Answer questions about bindings
    ///
    /// Reads lines of {"class", "host", "method", "position"} and answers each with
    /// {"allowed", "reason"}. Exits 1 if any is refused, and 2 if any is malformed.
    Check,
    /// Add the binding verdicts to specs
    ///
    /// Reads one spec per line, as `mcp-trust show` prints them, and prints each again with its
    /// verdicts. Exits 1 if any server may not have its credentials.
    Resolve,
}

fn main() -> ExitCode {
    let Cli { action, places } = Cli::parse();
    cli::finish(match action {
        Action::Set(args) => bind::set(&places, &args),
        Action::List(format) => bind::list(&places, &format),
        Action::Remove(args) => bind::remove(&places, &args),
        Action::Grant(args) => bind::grant(&places, &args),
        Action::Revoke(args) => bind::revoke(&places, &args),
        Action::Login(args) => http::login(&places, &args),
        Action::Logout(args) => http::logout(&places, &args),
        Action::Refresh(args) => http::refresh(&places, &args),
        Action::Check => bind::check(&places),
        Action::Resolve => bind::resolve(),
    })
}
