//! What a new entry gets because servers expect it of their user. Each is a key that the review
//! shows, so existing entries do not change.
//!
//! A project's config gets none of them: it is read by other people, and a time zone can be part
//! of a server's manifest.

use std::{env, fs};

use nix::unistd::{User, geteuid};
use url::Url;

use crate::base::places::Places;
use crate::enforce::consent;
use crate::policy::config::{Entry, OnUnlisted, is_env_name};
use crate::tools::catalog;

/// Sets the user's time zone and name, one home for an entry that is the same in every folder, and
/// the workspace as the start folder.
pub fn fit_to_user(entry: &mut Entry, places: &Places) {
    if is_personal(entry, places) {
        set_zone(entry);
        set_name(entry);
        // What it keeps of one project's files should not follow it into another.
        entry.shared_home = entry.workspaces.is_none() && entry.mounts.is_empty();
        entry.follow_workspace = may_work_on_a_project(entry);
    }
}

/// A server that is given no folder, key or host may take its start folder for the project.
fn may_work_on_a_project(entry: &Entry) -> bool {
    entry.on_unlisted == OnUnlisted::Ask
        && entry.all_mounts().next().is_none()
        && entry.credential_uses().is_empty()
        && entry.network.is_none()
        && entry.image.is_none()
        && catalog::recognise(&entry.source().to_string()).is_none()
}

/// For an entry whose grants were spelled out: sets only what would otherwise give wrong results.
pub fn correct(entry: &mut Entry, places: &Places) {
    if !is_personal(entry, places) {
        return;
    }
    set_zone(entry);
    let logs_in_as_the_user =
        |url: Url| url.scheme().starts_with("postgres") && url.username().is_empty();
    let mut urls = entry.args.iter().chain(entry.env.values()).flat_map(|it| it.parse());
    if urls.any(logs_in_as_the_user) {
        set_name(entry);
    }
}

fn is_personal(entry: &Entry, places: &Places) -> bool {
    entry.url.is_none() && !consent::is_shared(places)
}

fn set_zone(entry: &mut Entry) {
    let linked = || fs::read_link("/etc/localtime").ok()?.into_os_string().into_string().ok();
    let Some(written) = env::var("TZ").ok().filter(|it| !it.ends_with("localtime")).or_else(linked)
    else {
        return;
    };
    let zone = written.rsplit("zoneinfo/").next().unwrap_or_default().trim_start_matches(':');
    if !["", "UTC", "Etc/UTC", "UTC0"].contains(&zone) && !zone.starts_with('/') {
        entry.env.entry("TZ".to_owned()).or_insert(zone.to_owned());
    }
}

/// An image has users of its own, so it gets no name.
fn set_name(entry: &mut Entry) {
    let user = User::from_uid(geteuid()).ok().flatten().map(|user| user.name);
    let variables = ["USER", "LOGNAME"];
    if let Some(name) = user.or(env::var("USER").ok()).filter(|name| is_env_name(name))
        && entry.image.is_none()
        && !variables.iter().any(|variable| entry.env.contains_key(*variable))
    {
        entry.env.extend(variables.map(|variable| (variable.to_owned(), name.clone())));
    }
}
