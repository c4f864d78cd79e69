//! `mcp-egress`, alone and behind a sandbox, against hosts in each test's own network.

mod bad_requests;
mod clients;
mod inline_keys;
pub mod lab;
mod learning;
mod lifecycle;
mod limits;
mod plain_http;
mod proxy;
mod real_servers;
mod refusals;
mod signing;
pub mod site;
mod stand_ins;
mod tunnels;
mod upstream;
mod wildcards;
