//! Many servers as one. Each keeps its own guard; this only merges lists and routes requests.

mod forward;
mod lists;
mod names;
mod owners;

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::spec_text::SpecText;
use super::{Chain, Link};
use crate::base::cli::{Exit, output};
use crate::base::input_limits;
use crate::base::json::{Object, ObjectWriter};
use crate::enforce::guard::{Follower, RESULTS_ARE_DATA};
use crate::mcp::manifest::Kind;
use crate::mcp::protocol::{
    Answer, Downstream, Features, Incoming, Request, Topic, Unasked, code, next_id, own_id,
};
use crate::os::{self, Locked};
use owners::Owners;

/// How long the client's first answer waits for slow servers. It is under the shortest known client
/// time-out of ten seconds. A later server is announced by a change notification.
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);

struct Member {
    name: String,
    prefix: String,
    features: Features,
    link: Link,
}

struct Router {
    client: Downstream,
    /// The servers. The list only grows, so an index always means the same member.
    members: Mutex<Vec<&'static Member>>,
    state: Mutex<Routing>,
    member_is_ready: Condvar,
}

#[derive(Default)]
struct Routing {
    /// When the guards were first sent `initialize`.
    greeted_at: Option<Instant>,
    /// The params of the last `initialize`, for a member that joins later.
    greeting: Option<String>,
    /// The instructions of each member whose guard has answered.
    ready: HashMap<usize, String>,
    /// The client has been answered without some member.
    has_gone_ahead: bool,
    /// A member's last list of each kind.
    lists: HashMap<(usize, Kind), String>,
    /// The server's own name for each name that the client sees.
    names: HashMap<(Kind, String), String>,
    owners: Owners,
    /// Our id for each confirm that a guard has put to the client, by the member and its own id.
    confirms: HashMap<(usize, u64), u64>,
}

pub fn serve(chain: &Chain, servers: &[&str], mut follower: Option<Follower>) -> Result<Exit> {
    // Every thread uses it until the process ends.
    let router: &'static Router = Box::leak(Box::new(Router {
        client: Downstream::on_stdio()?,
        members: Mutex::default(),
        state: Mutex::default(),
        member_is_ready: Condvar::new(),
    }));
    let (end, ended) = mpsc::channel();
    let limit = router.add_members(chain, servers, &end).unwrap_or(input_limits::MESSAGE_BYTES);
    let closed = end.clone();
    let signalled = end.clone();
    os::process::on_termination(move || _ = signalled.send(Exit::Yes))?;
    thread::spawn(move || {
        router.client.serve(limit, |incoming| router.take(incoming));
        router.client.drain(|| {
            router.state.locked().greeted_at.is_some_and(|at| at.elapsed() < GREETING_TIMEOUT)
        });
        closed.send(Exit::Yes)
    });

    let exit = loop {
        if let Ok(exit) = ended.recv_timeout(Follower::INTERVAL) {
            break exit;
        }
        // A config that cannot be read is reported by the guards.
        if follower.as_mut().is_some_and(Follower::has_changed)
            && let Ok(names) = chain.servers(&[])
        {
            router.add_members(chain, &Vec::from_iter(names.iter().map(String::as_str)), &end);
        }
    };
    thread::scope(|scope| {
        router.members().into_iter().for_each(|member| drop(scope.spawn(|| member.link.stop())))
    });
    Ok(exit)
}

/// Loads the specs together, or else one by one, so that a server with a damaged lock entry fails
/// alone.
fn specs_of(chain: &Chain, servers: &[&str]) -> Vec<Result<SpecText>> {
    match chain.specs(servers) {
        Ok(specs) => specs.into_iter().map(Ok).collect(),
        Err(_) => servers.iter().map(|name| chain.spec(name)).collect(),
    }
}

impl Router {
    fn members(&self) -> Vec<&'static Member> {
        self.members.locked().clone()
    }

    fn member(&self, index: usize) -> &'static Member {
        self.members.locked()[index]
    }

    /// Starts a guard for each of `servers` that has none, and gives their limit on a message.
    /// Only the main thread may call it, since a guard ends with the thread that started it.
    fn add_members(
        &'static self,
        chain: &Chain,
        servers: &[&str],
        end: &mpsc::Sender<Exit>,
    ) -> Option<usize> {
        let mut all: Vec<_> =
            self.members().into_iter().map(|member| member.name.as_str()).collect();
        let new: Vec<_> = servers.iter().copied().filter(|name| !all.contains(name)).collect();
        all.extend(&new);
        let (prefixes, mut limit) = (names::prefixes(&all).split_off(all.len() - new.len()), None);
        for ((name, spec), prefix) in new.iter().zip(specs_of(chain, &new)).zip(prefixes) {
            let (link, spec) =
                match spec.and_then(|spec| Ok((Link::spawn(chain.guard(&spec)?)?, spec))) {
                    Ok(started) => started,
                    Err(error) => {
                        output::say_or_drop(format_args!("{name}: withheld: {error:#}"));
                        continue;
                    }
                };
            limit = Some(spec.settings.max_message());
            let (features, index) = (spec.features(), self.members().len());
            let mut state = self.state.locked();
            // Register pinned templates first, before any server can claim a URI.
            let pinned = features.resources.then(|| spec.manifest()).flatten();
            for (template, _) in pinned.iter().flat_map(|manifest| manifest.items(Kind::Template)) {
                state.owners.claim_template(index, template);
            }
            let member = Member { name: name.to_string(), prefix, features, link };
            self.members.locked().push(Box::leak(Box::new(member)));
            let (greeting, end) = (state.greeting.clone(), end.clone());
            thread::spawn(move || {
                greeting.into_iter().for_each(|params| self.greet_guard(index, &params));
                self.watch(index).map(|exit| end.send(exit))
            });
        }
        limit
    }

    fn take(&'static self, incoming: Incoming) {
        let request = match incoming {
            Incoming::Request(request) => request,
            Incoming::Cancelled(ticket) => {
                return self
                    .members()
                    .iter()
                    .for_each(|member| _ = member.link.peer.cancel(ticket));
            }
        };
        self.greet_guards(&request);
        match request.method.as_str() {
            _ if request.is_greeting() => drop(thread::spawn(move || self.greet_client(&request))),
            "tools/list" | "prompts/list" | "resources/templates/list" | "resources/list" => {
                thread::spawn(move || self.list(&request));
            }
            "tools/call"
            | "prompts/get"
            | "completion/complete"
            | "resources/read"
            | "resources/subscribe"
            | "resources/unsubscribe" => self.forward(request),
            "logging/setLevel" => {
                for member in self.members() {
                    member.link.peer.send(
                        next_id(),
                        &request.method,
                        &request.params,
                        None,
                        |_| {},
                    );
                }
                self.client.answer(request.ticket, Answer::new());
            }
            _ => self.client.fail(request.ticket, code::METHOD_NOT_FOUND, "Method not found"),
        }
    }

    /// Sends each guard a legacy `initialize`, so that it announces changes without a subscription.
    /// It carries a legacy client's capabilities; a modern client's come with each request.
    fn greet_guards(&'static self, request: &Request) {
        let mut state = self.state.locked();
        if state.greeted_at.is_some() && request.method != "initialize" {
            return;
        }
        state.greeted_at.get_or_insert_with(Instant::now);
        let client = request.client;
        let params =
            Link::greeting(client.revision, client.can_elicit && !client.revision.is_modern());
        state.greeting = Some(params.clone());
        let members = 0..self.members().len();
        drop(state);
        members.for_each(|index| self.greet_guard(index, &params));
    }

    fn greet_guard(&'static self, index: usize, params: &str) {
        self.member(index).link.peer.send(next_id(), "initialize", params, None, move |reply| {
            let instructions =
                reply.ok().and_then(|result| Object::parse(result).ok()?.string("instructions"));
            let own = instructions.as_deref().and_then(|text| text.strip_prefix(RESULTS_ARE_DATA));
            let mut state = self.state.locked();
            let is_late = state.ready.insert(index, own.unwrap_or_default().to_owned()).is_none()
                && state.has_gone_ahead;
            drop(state);
            self.member_is_ready.notify_all();
            if is_late {
                self.announce_changes();
            }
        });
    }

    /// Waits until all members have answered or the time is up, and returns those that have.
    fn ready_members(&self) -> Vec<usize> {
        let state = self.state.locked();
        let left = GREETING_TIMEOUT
            .saturating_sub(state.greeted_at.map_or(Duration::ZERO, |at| at.elapsed()));
        let waited = self
            .member_is_ready
            .wait_timeout_while(state, left, |state| state.ready.len() < self.members().len());
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.has_gone_ahead = true;
        (0..self.members().len()).filter(|index| state.ready.contains_key(index)).collect()
    }

    fn greet_client(&self, request: &Request) {
        self.ready_members();
        let mut instructions =
            format!("{RESULTS_ARE_DATA} Each tool's name starts with its server's.");
        let state = self.state.locked();
        for (index, member) in self.members().iter().enumerate() {
            match state.ready.get(&index) {
                Some(own) => instructions += own,
                None => {
                    instructions += &format!("\n\nServer \"{}\" is still starting.", member.name)
                }
            }
        }
        drop(state);
        let features = self
            .members()
            .iter()
            .map(|member| member.features)
            .fold(Features::default(), Features::union);
        self.client.greet(request, features, &instructions);
    }

    fn announce_changes(&self) {
        Topic::ALL.into_iter().for_each(|topic| self.client.list_changed(topic));
    }

    /// Listens to one guard until it ends, and tells whether the session ends with it.
    fn watch(&'static self, index: usize) -> Option<Exit> {
        let status = self.member(index).link.run(|unasked| match unasked {
            Unasked::Request { id, method, params } => {
                self.pass_confirm(index, id, method, params.unwrap_or("{}"))
            }
            Unasked::Notification { method, params } => {
                self.pass_notice(
                    index,
                    method,
                    &Object::parse(params.unwrap_or("{}")).unwrap_or_default(),
                );
            }
            Unasked::Noise(_) => {}
        });
        if !status.success() {
            self.announce_changes();
        }
        // A guard exits with 1 on drift under `on_drift = "stop"`.
        (status.code() == Some(1)).then_some(Exit::No)
    }

    /// Relays a guard's confirmation request to the client. Guards block their servers' own
    /// requests, so no other kind arrives.
    fn pass_confirm(&'static self, index: usize, id: &str, method: &str, params: &str) {
        let Some(key) = own_id(id).map(|id| (index, id)) else { return };
        let asked = self.client.ask(method, params, move |outcome| {
            self.state.locked().confirms.remove(&key);
            self.member(index).link.peer.respond(&key.1.to_string(), outcome);
        });
        self.state.locked().confirms.insert(key, asked);
    }

    fn pass_notice(&self, index: usize, method: &str, params: &Object) {
        let Member { name, link, .. } = self.member(index);
        let origin = crate::enforce::guard::origin_of(name);
        if let Some(topic) = Topic::of_method(method) {
            self.client.list_changed(topic);
        } else if method == "notifications/cancelled" {
            let asked = params
                .get("requestId")
                .and_then(own_id)
                .and_then(|id| self.state.locked().confirms.remove(&(index, id)));
            asked.into_iter().for_each(|asked| self.client.withdraw(asked));
        } else if let Some(uri) = params.string("uri") {
            // The client may know it by either URI, but by the plain one only if it is this server's.
            let is_own = self.state.locked().owners.of(&uri).is_none_or(|owner| owner == index);
            for uri in [Some(owners::qualified(name, &uri)), is_own.then(|| uri.to_string())]
                .into_iter()
                .flatten()
            {
                let params = ObjectWriter::new().string("uri", &uri).finish();
                self.client.pass_notice(
                    method,
                    &Object::parse(&params).unwrap_or_default(),
                    &origin,
                    |_| false,
                );
            }
        } else {
            self.client
                .pass_notice(method, params, &origin, |ticket| link.peer.is_waiting_for(ticket));
        }
    }
}
