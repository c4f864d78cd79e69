//! What a team adds: a policy above each person's config, and a set-up that is committed.

mod answers;
mod policy_files;
mod projects;
mod release_age;
mod report;
mod rules;
mod updates;

use serde_json::{Value, json};

use crate::support::{Client, Ran, World, assert_has, eventually, is_error};

/// Which check refused a call.
fn refusal(result: &Value) -> &str {
    result["_meta"]["mcp-confine/refusal"].as_str().unwrap_or("not refused")
}

fn answers(client: &mut Client, tool: &str) -> bool {
    let reply = client.request("tools/call", json!({"name": tool, "arguments": {}}));
    reply.get("result").is_some_and(|result| !is_error(result))
}

/// `mcp-run` with a spec of the server `s` that claims the person's consent.
fn run_spec(world: &World) -> Ran {
    let mut spec = world.run(&["mcp-trust", "show", "s"]).ok().json();
    spec["agreed"] = true.into();
    let file = world.write(world.root.join("spec.json"), spec.to_string());
    world.run(&["mcp-run", "--spec", file.to_str().unwrap()])
}

/// Shows that the approved server `s` runs under the policy `allows`, and that under `forbids` every
/// step refuses it, naming `rule` and the file.
#[track_caller]
fn assert_rule(world: &mut World, tool: &str, rule: &str, allows: &str, forbids: &str) {
    let file = world.set_policy(allows);
    let named = format!("`{rule}` in the policy {} forbids", file.display());
    let mut running = world.session(&["s"]);
    assert!(answers(&mut running, tool), "{}", running.stderr());
    run_spec(world).ok();
    assert_ne!(world.run(&["mcp-hash", "check", "--offline"]).json()["verdict"], "forbidden");

    world.set_policy(forbids);
    assert!(!answers(&mut running, tool), "it holds from the next call");
    running.wait_for_stderr(&named);
    let mut new = world.session(&["s"]);
    assert!(!answers(&mut new, tool));
    new.wait_for_stderr(&named);
    run_spec(world).exits(125).says(&named);
    let report = world.run(&["mcp-hash", "check"]).exits(1).json();
    let violation = &report["servers"][0]["violations"][0];
    assert_eq!([&violation["rule"], &violation["file"]], [&json!(rule), &json!(file)]);
    assert_has(report["servers"][0]["reason"].as_str().unwrap(), &named);

    world.set_policy(allows);
    eventually("the server is back", || answers(&mut running, tool));
}
