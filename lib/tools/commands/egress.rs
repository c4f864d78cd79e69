//! `mcp-egress`.

use std::fs;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::base::cli::{Exit, output};
use crate::base::files;
use crate::base::input_limits::{CONFIG_BYTES, describe_bytes};
use crate::enforce::egress::{Listener, Policy, Proxy};
use crate::os::fd;
use crate::policy::events::Event;

#[derive(Args, Debug)]
#[group(required = true, multiple = false)]
pub struct ListenArgs {
    /// Listen on this TCP address, such as 127.0.0.1:3128; port 0 picks a free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// Listen on a Unix socket, which anyone who can enter its folder may use
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,

    /// Serve this listening Unix socket of `mcp-run`. The policy is followed by the guard's first
    /// order, or by `null`
    #[arg(long, value_name = "FD", hide = true)]
    socket_fd: Option<i32>,
}

pub fn run(args: &ListenArgs) -> Result<Exit> {
    let policy = read_policy().context("the policy on standard input")?;
    let server = policy.server.to_string();
    let listener = match (&args.socket, args.socket_fd) {
        (Some(path), _) => Listener::on_socket(path),
        (_, Some(number)) => Ok(Listener::Unix(fd::adopt(number)?.into())),
        _ => Listener::on_address(args.listen.as_deref().unwrap_or_default()),
    };
    let outcome = listener.and_then(|listener| {
        let outcome = serve(listener, policy, args);
        args.socket.as_ref().map(fs::remove_file);
        outcome
    });
    if let Err(error) = &outcome {
        output::print_json(&Event::Failed { server, reason: format!("{error:#}") })?;
    }
    outcome.map(|()| Exit::Yes)
}

fn serve(listener: Listener, policy: Policy, args: &ListenArgs) -> Result<()> {
    let address = listener.address();
    ensure!(
        policy.stand_ins.is_none() || address.is_none_or(|address| address.ip().is_loopback()),
        "a proxy that holds keys listens only on loopback or a Unix socket"
    );
    let proxy = Proxy::open(policy, address)?;
    let path = args.socket.as_ref().map(|path| path.display().to_string());
    output::print_json(&proxy.ready(address.map(|a| a.to_string()).or(path).unwrap_or_default()))?;
    // An error here also means that the owner has gone.
    let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
    let mut orders = lines.map(|line| serde_json::from_slice(&line).ok());
    // A connection may be waiting already, and must not be judged before the guard is known.
    orders.by_ref().take(args.socket_fd.is_some().into()).flatten().for_each(|it| proxy.obey(it));
    listener.serve(proxy)?;
    orders.flatten().for_each(|order| proxy.obey(order));
    Ok(())
}

fn read_policy() -> Result<Policy> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(CONFIG_BYTES as u64).read_until(b'\n', &mut line)?;
    ensure!(length < CONFIG_BYTES, "it is over the limit of {}", describe_bytes(CONFIG_BYTES));
    serde_json::from_str(&files::decode(line)?).context(
        "the first line must be like {\"server\": \"notes\", \"allow\": [\"example.com\"]}",
    )
}
