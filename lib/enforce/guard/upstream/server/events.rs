//! The events that `mcp-run` or `mcp-http` reports about a server.

use std::sync::Arc;
use std::thread;

use super::Server;
use crate::base::net::HostRule;
use crate::enforce::egress::NOT_LISTED;
use crate::os::Locked;
use crate::policy::events::Event;
use crate::policy::hosts::HostGrant;

impl Server {
    fn resume_after(self: &Arc<Self>, id: u64, question: Option<HostGrant>) {
        let Some(grant) = question else { return self.proxy.resume(id) };
        let server = Arc::clone(self);
        thread::spawn(move || {
            server.observer.wants_host(&server, grant);
            server.proxy.resume(id);
        });
    }

    pub(super) fn observe(self: &Arc<Self>, event: &Event) {
        match event {
            Event::Paused { id, question } => return self.resume_after(*id, question.clone()),
            Event::Updated { applied } => return self.proxy.record_answer(*applied),
            _ => {}
        }
        self.reporter.observe(event);
        let is_ours = |server: &str| server == self.reporter.name.as_str();
        let mut seen = self.seen.locked();
        match event {
            Event::RuntimeStarted { server, confined, .. } => {
                seen.confined = Some(*confined && is_ours(server))
            }
            Event::RemoteStarted { server, .. } => seen.confined = Some(is_ours(server)),
            Event::Failed { reason, .. } => seen.step_failure = Some(reason.clone()),
            Event::SandboxProtects { files, .. } => seen.protected.clone_from(files),
            Event::Egress { host, port, reason, .. } if reason.starts_with(NOT_LISTED) => {
                let host = self.reporter.secrets.hide(host).parse().ok();
                // A look-up has no port.
                let port = if *port == 0 { 443 } else { *port };
                seen.refused = host.map(|host| HostRule::for_reaching(host, port));
            }
            Event::SandboxStale { .. } => seen.is_stale = true,
            Event::LimitReached { limit, .. } => seen.limit = Some(limit.clone()),
            _ => {}
        }
        self.changed.notify_all();
    }
}
