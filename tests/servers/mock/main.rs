//! `mock-server FOLDER`: an MCP server that does what `FOLDER/script.json` says, however badly
//! behaved, and appends what it reads to `FOLDER/journal`. It shares no code with the product.

mod script;
mod steps;

use std::fs::{self, File};
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::thread;

use nix::sys::signal::{SIGTERM, SigSet};
use script::{Era, LastCursor, OnDiscover, Raw, Script, Step};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Incoming {
    id: Option<Raw>,
    method: Option<String>,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    request_state: String,
    input_responses: Value,
    name: String,
    arguments: Option<Raw>,
    uri: String,
    cursor: Option<String>,
    protocol_version: String,
    capabilities: Value,
    notifications: Value,
    #[serde(rename = "_meta")]
    meta: Value,
}

fn folder() -> PathBuf {
    std::env::args_os().nth(1).expect("usage: mock-server FOLDER").into()
}

fn read_script() -> Script {
    let text = fs::read_to_string(folder().join("script.json")).unwrap_or("{}".into());
    serde_json::from_str(&text).expect("script.json")
}

fn write_stdout(text: &str) {
    let mut stdout = std::io::stdout().lock();
    if stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_err() {
        std::process::exit(0);
    }
}

fn main() {
    let mut journal = File::options().create(true).append(true).open(folder().join("journal")).ok();
    let first = read_script();
    if first.stubborn {
        SigSet::from(SIGTERM).thread_block().unwrap();
    }
    steps::run(&first.start, "null", "null");
    let mut capable = false;
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        if let Some(journal) = &mut journal {
            journal.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        let Incoming { id, method, params } = serde_json::from_str(&line).expect("a message");
        match (id, method) {
            (Some(id), Some(method)) => {
                capable |= params.capabilities.as_object().is_some_and(|all| !all.is_empty());
                let script = read_script();
                let is_serial = script.serial;
                let respond = move || {
                    if let Some(member) = answer(&script, id.get(), &method, &params, capable) {
                        // The id comes last, as the TypeScript SDK writes it.
                        write_stdout(&format!("{{{member},\"jsonrpc\":\"2.0\",\"id\":{id}}}\n"));
                    }
                };
                if is_serial { respond() } else { drop(thread::spawn(respond)) }
            }
            (_, None) => {
                steps::ANSWERS.0.lock().unwrap().push(line);
                steps::ANSWERS.1.notify_all();
            }
            (None, Some(_)) => {}
        }
    }
    if first.stubborn {
        // Bounded, so that a failing test leaves nothing behind for long.
        thread::sleep(std::time::Duration::from_secs(120));
    }
}

fn answer(
    script: &Script,
    id: &str,
    method: &str,
    params: &Params,
    capable: bool,
) -> Option<String> {
    let refuse =
        |code: i32| Some(format!("\"error\":{}", json!({"code": code, "message": "refused"})));
    let token = params.meta["progressToken"].to_string();
    let modern = script.era == Era::Modern;
    if modern && params.meta["io.modelcontextprotocol/protocolVersion"] != "2026-07-28" {
        return refuse(if method == "initialize" { -32022 } else { -32602 });
    }
    let for_tool = script.on.get(&params.name).filter(|_| method == "tools/call");
    if let Some(steps) = for_tool.or(script.on.get(method)) {
        return steps::run(steps, id, &token);
    }
    let arguments = params.arguments.as_ref().map_or("{}", |raw| raw.get());
    let mut result = match method {
        "initialize" => {
            greeting(script, script.version.as_ref().unwrap_or(&params.protocol_version))
        }
        "server/discover" if modern => greeting(script, "2026-07-28"),
        "server/discover" => match script.on_discover {
            OnDiscover::Refuse => return refuse(-32601),
            OnDiscover::Ignore => return None,
            OnDiscover::Exit => std::process::exit(1),
        },
        "subscriptions/listen" => {
            let meta = format!("{{\"io.modelcontextprotocol/subscriptionId\":{id}}}");
            write_stdout(&format!(
                "{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/subscriptions/acknowledged\",\
                 \"params\":{{\"notifications\":{},\"_meta\":{meta}}}}}\n",
                params.notifications
            ));
            return None;
        }
        "tools/list" => {
            let usual = ["echo", "do"].map(|name| {
                serde_json::value::to_raw_value(
                    &json!({"name": name, "inputSchema": {"type": "object"}}),
                )
                .unwrap()
            });
            let mut tools = script.tools.clone().unwrap_or(usual.into());
            tools.extend(script.tools_for_capable_clients.iter().filter(|_| capable).cloned());
            return Some(page(script, "tools", &tools, params));
        }
        "prompts/list" => return Some(page(script, "prompts", &script.prompts, params)),
        "resources/list" => return Some(page(script, "resources", &script.resources, params)),
        "resources/templates/list" => {
            return Some(page(script, "resourceTemplates", &script.templates, params));
        }
        // A call that is repeated after `input_required` is answered with the input that it brings.
        "tools/call" if params.request_state == "last" => {
            json!({"content": [{"type": "text", "text": params.input_responses.to_string()}]})
        }
        "tools/call" if params.name == "do" && arguments.contains("\"steps\"") => {
            #[derive(Deserialize)]
            struct Arguments {
                steps: Vec<Step>,
            }
            let Arguments { steps } = serde_json::from_str(arguments).expect("steps");
            return steps::run(&steps, id, &token);
        }
        "tools/call" => json!({"content": [{"type": "text", "text": arguments}]}),
        "prompts/get" => {
            let text = format!("prompt {} {arguments}", params.name);
            json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
        }
        "resources/read" => {
            let text = format!("{} from {}", params.uri, folder().file_name().unwrap().display());
            json!({"contents": [{"uri": params.uri, "text": text}]})
        }
        "completion/complete" => json!({"completion": {"values": ["harbour"]}}),
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => json!({}),
        _ => return refuse(-32601),
    };
    if modern {
        result["resultType"] = json!("complete");
    }
    Some(format!("\"result\":{result}"))
}

fn greeting(script: &Script, version: &str) -> Value {
    let mut capabilities = json!({"tools": {"listChanged": true}, "logging": {}});
    if !script.prompts.is_empty() {
        capabilities["prompts"] = json!({"listChanged": true});
        capabilities["completions"] = json!({});
    }
    if !script.resources.is_empty() || !script.templates.is_empty() {
        capabilities["resources"] = json!({"listChanged": true, "subscribe": true});
    }
    let mut greeting = match script.era {
        Era::Legacy => {
            json!({"protocolVersion": version, "serverInfo": {"name": "mock", "version": "1"}})
        }
        Era::Modern => json!({"supportedVersions": [version], "ttlMs": 0, "cacheScope": "private"}),
    };
    greeting["capabilities"] = capabilities;
    if let Some(instructions) = &script.instructions {
        greeting["instructions"] = json!(instructions);
    }
    greeting
}

fn page(script: &Script, key: &str, items: &[Raw], params: &Params) -> String {
    let size = script.page_size.unwrap_or(usize::MAX / 2);
    let number: usize = params.cursor.as_ref().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let shown: Vec<_> =
        items.iter().skip(number * size).take(size).map(|item| item.get()).collect();
    let is_last = (number + 1) * size >= items.len();
    let cursor = match (&script.last_cursor, is_last) {
        (LastCursor::Stuck, _) => ",\"nextCursor\":\"1\"".to_owned(),
        (LastCursor::Endless, _) | (_, false) => format!(",\"nextCursor\":\"{}\"", number + 1),
        (LastCursor::Absent, true) => String::new(),
        (LastCursor::Null, true) => ",\"nextCursor\":null".to_owned(),
        (LastCursor::Empty, true) => ",\"nextCursor\":\"\"".to_owned(),
    };
    format!("\"result\":{{\"{key}\":[{}]{cursor}}}", shown.join(","))
}
