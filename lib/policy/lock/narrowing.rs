//! The changes to a server's grants that need no new approval.

use std::path::Path;

use anyhow::Result;

use super::{Grants, settings};
use crate::base::json::Json;
use crate::mcp::manifest::Diff;
use crate::policy::config::{Access, Binding, Entry, Glob, Mount, PrivateNetwork, Role};

impl Grants {
    /// How these grants differ from the approved ones, leaving out every narrowing.
    ///
    /// Each narrowing is copied into the approved grants, and what still differs is the answer. So
    /// a key that this file does not know always needs approval.
    pub fn beyond(&self, approved: &Self) -> Result<Diff> {
        if approved.is_of_format_1() && !self.is_of_format_1() {
            return self.clone().in_format_1().beyond(approved);
        }
        let mut excused = approved.clone();
        if let (Some(old), Some(now)) = (&mut excused.settings, &self.settings) {
            settings::excuse(old, now);
        }
        excuse_mounts(&mut excused.entry, &self.entry);
        excuse_network(&mut excused.entry, &self.entry);
        excuse_tools(&mut excused.entry, &self.entry);
        if approved.entry.hide.iter().all(|glob| self.entry.hide.contains(glob)) {
            excused.entry.hide.clone_from(&self.entry.hide);
        }
        excused.entry.dev &= self.entry.dev;
        excused.entry.ask_to_write &= self.entry.ask_to_write;
        excused.entry.follow_workspace &= self.entry.follow_workspace;
        excused.entry.roots &= self.entry.roots;
        excused.entry.elicitation &= self.entry.elicitation;
        excused.entry.ask = excused.entry.ask.max(self.entry.ask);
        excused.entry.on_unlisted = excused.entry.on_unlisted.max(self.entry.on_unlisted);
        if self.entry.min_role() >= approved.entry.min_role() {
            excused.entry.min_role = self.entry.min_role;
        }
        let (uses, excused_uses) = (&self.entry.credentials, &mut excused.entry.credentials);
        excused_uses.retain(|old| uses.iter().any(|now| now.name == old.name));
        if uses.iter().all(|now| approved.entry.credentials.contains(now)) {
            excused_uses.clone_from(uses);
        }
        excused.credentials.retain(|old| self.credentials.iter().any(|now| now.name == old.name));
        if self.bindings.iter().all(|now| approved.bindings.iter().any(|old| is_within(now, old))) {
            excused.bindings.clone_from(&self.bindings);
        }
        if excused == *self {
            return Ok(Diff::default());
        }
        Ok(Diff::of_values("grants", &excused.flattened()?, &self.flattened()?))
    }

    /// The grants as JSON, with paths as the config spells them: `mounts`, not `entry.mounts`.
    fn flattened(&self) -> Result<Json> {
        let mut flat = Json::of(&self.entry)?;
        if let Json::Object(fields) = &mut flat {
            fields.insert("credential".into(), Json::of(&self.credentials)?);
            fields.insert("binding".into(), Json::of(&self.bindings)?);
            for (key, value) in self.settings.iter().flatten() {
                let is_also_the_entrys = fields.get(key).is_some();
                let key = if is_also_the_entrys { format!("mcp.{key}") } else { key.clone() };
                fields.insert(key, Json::of(value)?);
            }
        }
        Ok(flat)
    }
}

fn excuse_mounts(approved: &mut Entry, now: &Entry) {
    let is_writable = |mount: &&Mount| mount.access == Access::Write;
    // Without its read-only mount, a folder inside a writable one would become writable. A host
    // mount may hold any workspace, and a workspace may hold any host mount.
    let uncovers = |removed: &Mount, same_kind: &[Mount], other_kind: &[Mount]| {
        let holds =
            |outer: &Mount| outer.path == "." || Path::new(&removed.path).starts_with(&outer.path);
        // A glob with a slash starts at each mount's top, so it may match less without this one.
        let moves_globs = now.hide.iter().any(Glob::is_anchored)
            && (same_kind.iter().any(holds) || !other_kind.is_empty());
        moves_globs
            || removed.access == Access::Read
                && (same_kind.iter().filter(is_writable).any(holds)
                    || other_kind.iter().any(|m| is_writable(&m)))
    };
    for (old, new, other_kind) in [
        (&mut approved.mounts, &now.mounts, &now.host_mounts),
        (&mut approved.host_mounts, &now.host_mounts, &now.mounts),
    ] {
        let mut removed = old.iter().filter(|old| new.iter().all(|kept| kept.path != old.path));
        if new.iter().all(|mount| mount.is_within(old))
            && !removed.any(|gone| uncovers(gone, new, other_kind))
        {
            old.clone_from(new);
        }
    }
}

fn excuse_network(approved: &mut Entry, now: &Entry) {
    let is_narrower = (approved.network.is_public() || !now.network.is_public())
        && now.network.listed().iter().all(|rule| rule.is_within(approved.network.listed()));
    if is_narrower {
        approved.network = now.network.clone();
    }
    // Removing a host also forces an edit to these two keys, which must not need approval.
    let private_is_narrower = match &now.private_network {
        PrivateNetwork::Hosts(hosts) => {
            hosts.iter().all(|host| approved.private_network.covers(host))
        }
        PrivateNetwork::All(all) => !all,
    };
    if private_is_narrower {
        approved.private_network = now.private_network.clone();
    }
    if now.network.is_none() {
        approved.proxy_only = now.proxy_only;
    }
}

fn excuse_tools(approved: &mut Entry, now: &Entry) {
    let usual = approved.ask;
    approved.tools.retain(|name, old| {
        let Some(new) = now.tools.get(name) else { return false };
        let role = |least: Option<Role>| least.unwrap_or(Role::Guest);
        if new.effect >= old.effect
            && now.ask_for(name) >= old.ask.unwrap_or(usual)
            && role(new.min_role) >= role(old.min_role)
        {
            *old = *new;
        }
        true
    });
}

fn is_within(now: &Binding, old: &Binding) -> bool {
    now.class == old.class
        && old.host.covers(&now.host)
        && now.positions.iter().all(|position| old.positions.contains(position))
        && now.methods.iter().all(|method| old.allows_method(method))
}
