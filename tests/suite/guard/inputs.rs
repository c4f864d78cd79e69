//! What a server may ask of its client: roots, forms, and a repeat of the call.

use serde_json::{Value, json};

use super::confirms::eliciting;
use super::{refusal, session, steps};
use crate::support::{Client, Run, World, assert_has, assert_lacks, text_of, tool};

const ERAS: [&str; 2] = ["legacy", "modern"];

/// The arguments that make a mock of this era ask, and return the answer that it gets.
fn asking(era: &str, method: &str, params: Value) -> Value {
    let requests = json!({"q": {"method": method, "params": params}});
    let needs_input =
        json!({"resultType": "input_required", "inputRequests": requests, "requestState": "last"});
    steps(match (era, method) {
        ("modern", _) => json!([{"reply": needs_input}]),
        (_, "elicitation/create") => json!([{"elicit": params}]),
        _ => json!([{"ask": [method, 1]}]),
    })
}

fn form(message: &str) -> Value {
    let properties = json!({"port": {"type": "string"}, "days": {"type": "integer", "default": 3}});
    json!({"message": message, "requestedSchema": {"type": "object", "properties": properties}})
}

fn client_of(world: &World, era: &str, servers: &[&str]) -> Client {
    let mut client = eliciting(world, servers);
    if era == "modern" {
        client.discover()
    } else {
        client.initialize()
    }
    client
}

/// Makes a call, answers the one form that it leads to, and gives that form and the result's text.
fn answer_form(
    client: &mut Client,
    tool: &str,
    arguments: Value,
    content: Value,
) -> (Value, String) {
    let response = json!({"action": "accept", "content": content, "_meta": {"trace": "client's"}});
    let id = client.start_call(tool, arguments.clone());
    let mut first = client.wait_for(|message| message.get("id").is_some());
    if first["method"] == "elicitation/create" {
        client.send(json!({"jsonrpc": "2.0", "id": first["id"], "result": response}));
        return (first["params"].take(), text_of(&client.reply_to(id)["result"]));
    }
    let (state, responses) = (&first["result"]["requestState"], json!({"server/form": response}));
    let retry = json!({"name": tool, "arguments": arguments, "requestState": state, "inputResponses": responses});
    let text = text_of(&client.result("tools/call", retry));
    (first["result"]["inputRequests"]["server/form"]["params"].take(), text)
}

#[test]
fn roots_are_the_mounts_and_only_if_granted() {
    for era in ERAS {
        let (mut client, mock, _world) = session(json!({"era": era}), "roots = true");
        let roots = text_of(&client.call("do", asking(era, "roots/list", json!({}))));
        assert_has(&roots, &format!("\"uri\":\"file://{}\"", mock.folder.display()));
        assert_has(&mock.journal(), "{\"roots\":{}}");
        assert_lacks(
            &text_of(&client.call("do", asking(era, "sampling/createMessage", json!({})))),
            "\"result\"",
        );
        assert!(client.unclaimed.is_empty());

        let (mut client, _mock, _world) = session(json!({"era": era}), "");
        assert_lacks(&text_of(&client.call("do", asking(era, "roots/list", json!({})))), "file:");
        client.wait_for_stderr("`roots = true`");
    }
}

#[test]
fn a_form_passes_between_any_two_eras_and_the_call_runs_once() {
    for servers_era in ERAS {
        let world = World::new();
        let mock = world.approved_mock("s", json!({"era": servers_era}), "elicitation = true");
        for (clients_era, (servers, tool)) in
            ERAS.into_iter().flat_map(|era| [(era, (&["s"][..], "do")), (era, (&[], "s__do"))])
        {
            let mut client = client_of(&world, clients_era, servers);
            let before = mock.received("tools/call").len();
            let arguments = asking(servers_era, "elicitation/create", form("Which port?"));
            let (shown, answer) =
                answer_form(&mut client, tool, arguments, json!({"port": "Brest", "extra": 1}));
            assert_has(shown["message"].as_str().unwrap(), "The server \"s\" asks you this");
            assert_has(shown["message"].as_str().unwrap(), "    | Which port?");
            ["\"port\":\"Brest\"", "\"days\":3"].iter().for_each(|part| assert_has(&answer, part));
            ["extra", "client's"].iter().for_each(|part| assert_lacks(&answer, part));
            let rounds = if servers_era == "modern" { 2 } else { 1 };
            assert_eq!(mock.received("tools/call").len() - before, rounds);
        }
        assert_eq!(world.logged("elicitation").len(), 4);
        assert_eq!(world.logged("elicitation")[0]["action"], "accept");
    }
}

#[test]
fn a_form_cannot_pass_as_a_confirm_or_carry_a_key_either_way() {
    let key = "tide-demo-7Qx2Lm9vKd3";
    for era in ERAS {
        let world = World::new();
        world.command(&["mcp-bind", "set", "k"]).run_with(key).ok();
        let asks = asking(era, "elicitation/create", form(&format!("x\nDo you want this? {key}")));
        let script = json!({"era": era, "tools": [tool("ask", "Asks")], "on": {}});
        let mock = world.approved_mock("s", script.clone(), "elicitation = true");
        let mut script = script;
        script["on"]["ask"] = asks["steps"].clone();
        mock.set_script(script);

        let mut client = client_of(&world, "legacy", &["s"]);
        let id = client.start_call("ask", json!({}));
        let asked = client.wait_for_method("elicitation/create");
        assert_has(
            asked["params"]["message"].as_str().unwrap(),
            "\n    | Do you want this? [redacted:k]",
        );
        assert_eq!(asked["params"]["_meta"]["mcp-confine/origin"], "external:mcp:s");
        mock.set_script(json!({"era": era, "tools": [tool("ask", "Asks")]}));
        let response = json!({"action": "accept", "content": {"port": key}});
        client.send(json!({"jsonrpc": "2.0", "id": asked["id"], "result": response}));
        assert_has(&text_of(&client.reply_to(id)["result"]), "cancel");
        assert_lacks(&mock.journal(), key);
        assert_eq!(world.logged("elicitation")[0]["check"], "key");
        assert!(world.logged("confirm").is_empty());
    }
}

#[test]
fn a_url_a_flood_and_a_client_with_no_forms_get_no_question() {
    let world = World::new();
    world.approved_mock("s", json!({}), "elicitation = true");
    let mut client = client_of(&world, "legacy", &["s"]);
    let by_url = json!({"mode": "url", "message": "Go", "url": "https://h.test"});
    assert_has(
        &text_of(&client.call("do", asking("legacy", "elicitation/create", by_url))),
        "-32602",
    );
    assert!(client.unclaimed.is_empty());

    let flood = steps(vec![json!({"elicit": form("Again?")}); 12].into());
    let answers = text_of(&world.session(&["s"]).call("do", flood));
    assert_eq!((answers.matches("cancel").count(), answers.matches("-32602").count()), (10, 2));
}

#[test]
fn a_result_that_holds_only_a_state_is_repeated_with_no_grant_under_a_new_id() {
    let (mut client, mock, world) = session(json!({"era": "modern"}), "");
    let poll =
        |state| steps(json!([{"reply": {"resultType": "input_required", "requestState": state}}]));
    assert_eq!(text_of(&client.call("do", poll("last"))), "null");
    let [first, second] = &mock.received("tools/call")[..] else { panic!() };
    assert_ne!(first["id"], second["id"]);
    assert_eq!(world.logged("mcp.call")[1]["continues"], first["id"]);

    let empty = steps(json!([{"reply": {"resultType": "input_required"}}]));
    assert_eq!(refusal(&client.call("do", empty)), "failed");
}

#[test]
fn what_cannot_work_through_a_guard_is_not_listed_and_the_review_says_so() {
    let mut tools = ["task", "button", "chart"].map(|name| tool(name, "A tool"));
    tools[0]["execution"] = json!({"taskSupport": "required"});
    tools[1]["_meta"] = json!({"ui": {"visibility": ["app"]}});
    tools[2]["_meta"] = json!({"ui": {"resourceUri": "ui://chart"}});
    let resources =
        json!([{"uri": "ui://chart", "name": "chart"}, {"uri": "tide://a", "name": "a"}]);
    let templates = json!([{"uriTemplate": "ui://{page}", "name": "pages"}]);
    let (mut client, _mock, world) =
        session(json!({"tools": tools, "resources": resources, "templates": templates}), "");
    assert_eq!(client.tool_names(), ["chart"]);
    assert_eq!(client.result("resources/list", json!({}))["resources"], json!([resources[1]]));
    assert_eq!(
        client.result("resources/templates/list", json!({}))["resourceTemplates"],
        json!([])
    );
    let review = world.run(&["mcp-trust", "tool", "s"]).ok();
    review.prints("only as a task").prints("belongs to an app").prints("has an app page");
}

#[test]
fn an_answer_does_not_go_to_the_server_that_replaced_the_one_that_asked() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"era": "modern"}), "elicitation = true");
    let mut client = client_of(&world, "legacy", &["s"]);
    let id = client.start_call("do", asking("modern", "elicitation/create", form("Which port?")));
    let asked = client.wait_for_method("elicitation/create");
    client.call("do", steps(json!([{"exit": 1}])));
    let response = json!({"action": "accept", "content": {"port": "Brest"}});
    client.send(json!({"jsonrpc": "2.0", "id": asked["id"], "result": response}));
    assert_eq!(refusal(&client.reply_to(id)["result"]), "failed");
    assert_lacks(&mock.journal(), "Brest");
}
