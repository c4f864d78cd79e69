//! `mcp-call`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, bail, ensure};

use crate::base::cli::{Exit, Refusal, output};
use crate::base::json::{self, Object, ObjectWriter};
use crate::base::places::Places;
use crate::base::{files, text};
use crate::enforce::confirm::{Answer, Prompt, Terminal};
use crate::mcp::protocol::{self, Failure, Peer, Revision, Unasked, meta};
use crate::policy::flags::{CallerArgs, PlaceArgs};
use crate::policy::spec::Catalog;
use crate::tools::session::{Chain, Link};

pub fn call(name: &str, tool: &str, caller: &CallerArgs, places: &PlaceArgs) -> Result<Exit> {
    let places = places.find()?;
    let chain = Chain::new(places.clone(), &CallerArgs { quiet: true, ..caller.clone() })?;
    let spec = Catalog::open(places.clone())?.spec(name)?;
    let arguments = read_arguments(spec.settings.max_message())?;
    // A guard that is handed a spec reads a freshly changed config again, and repeats its messages.
    let link = Link::spawn(chain.guard_by_name(spec.name())?)?;
    let can_ask = Terminal::open().is_some();
    thread::scope(|scope| {
        scope.spawn(|| link.run(|unasked| answer_confirm(&link.peer, &unasked)));
        let params =
            ObjectWriter::new().string("name", tool).json("arguments", &arguments).finish();
        let greeting = Link::greeting(Revision::NEWEST_LEGACY, can_ask);
        link.peer.send(protocol::next_id(), "initialize", &greeting, None, |_| {});
        let reply = link.peer.ask("tools/call", &params, None);
        let exit = report(reply, name, || not_offered(&link.peer, &places, name, tool));
        link.peer.close_input();
        exit
    })
}

/// Reads the call's arguments from stdin. A terminal, or empty input, means none.
fn read_arguments(limit: usize) -> Result<String> {
    let text = if io::stdin().is_terminal() {
        String::new()
    } else {
        files::read_input(Path::new("-"), limit)?
    };
    if text.trim().is_empty() {
        return Ok("{}".to_owned());
    }
    serde_json::from_str::<serde::de::IgnoredAny>(&text)
        .context("the arguments on standard input are not JSON")?;
    ensure!(
        text.trim_start().starts_with('{'),
        "the arguments on standard input must be a JSON object"
    );
    json::check_depth(&format!("[[{text}]]")).context("the arguments")?;
    Ok(protocol::repair(text.into_bytes()))
}

fn answer_confirm(guard: &Arc<Peer>, unasked: &Unasked) {
    let Unasked::Request { id, params, .. } = unasked else { return };
    let form = Object::parse(params.unwrap_or("{}")).unwrap_or_default();
    let (question, prompt) =
        (form.string("message").unwrap_or_default().into_owned(), Prompt::of_form(&form));
    let (guard, id) = (Arc::clone(guard), id.to_string());
    // On its own thread, so that the guard's time-out ends the wait.
    thread::spawn(move || {
        let Some(prompt) = prompt else {
            output::say(format_args!("{question}\nOnly an MCP client can fill in its form."));
            return guard.respond(&id, Ok(r#"{"action":"cancel"}"#));
        };
        let answer = Terminal::open().and_then(|mut it| it.ask(&question, &prompt, None).ok()?);
        guard.respond(&id, Ok(&answer.unwrap_or(Answer::No).to_form()));
    });
}

fn report(
    reply: Result<String, Failure>,
    name: &str,
    not_offered: impl Fn() -> String,
) -> Result<Exit> {
    let result = match reply {
        Ok(result) => result,
        Err(failure @ Failure::Error(_)) => bail!(Refusal(format!("{name} {failure}"))),
        Err(failure) => bail!("{name} {failure}"),
    };
    let fields = Object::parse(&result)?;
    let refusal = fields.object("_meta").and_then(|envelope| envelope.string(meta::REFUSAL));
    let exit = match refusal.as_deref() {
        Some("failed" | "unchecked" | "log") => Exit::CouldNotTell,
        Some("not-offered") => {
            output::say(not_offered());
            Exit::No
        }
        _ => Exit::yes_if(fields.get("isError") != Some("true")),
    };
    output::print_json_text(result)?;
    Ok(exit)
}

fn not_offered(guard: &Peer, places: &Places, name: &str, tool: &str) -> String {
    let listed = guard.ask("tools/list", "{}", None).unwrap_or_default();
    let tools = Object::parse(&listed).ok().and_then(|result| result.list("tools"));
    let name_of = |tool| Object::parse(tool).ok()?.string("name");
    let names: Vec<_> = tools.into_iter().flatten().filter_map(name_of).collect();
    let nearest = text::nearest(tool, names.iter().map(AsRef::as_ref));
    let hint =
        nearest.map(|nearest| format!(" (`{}` is)", text::excerpt(nearest))).unwrap_or_default();
    let (tool, server) = (text::excerpt(tool), places.in_a_command(name));
    format!("{name}: no tool `{tool}` is on{hint}; `mcp-trust tool {server}` lists them all")
}
