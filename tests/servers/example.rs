//! A small MCP server that reads any file it is asked for, and trusts its sandbox to say no.
//!
//! It starts at once and needs nothing installed, so the quick start and the benchmarks use it.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

fn main() -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else {
            continue;
        };
        let mut response = json!({"jsonrpc": "2.0", "id": id});
        match answer(method, &request["params"]) {
            Some(result) => response["result"] = result,
            None => response["error"] = json!({"code": -32601, "message": "Method not found"}),
        }
        let mut line = serde_json::to_vec(&response)?;
        line.push(b'\n');
        stdout.write_all(&line)?;
    }
    Ok(())
}

fn answer(method: &str, params: &Value) -> Option<Value> {
    Some(match method {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "example-server", "version": "1"},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": [
            tool("echo", "Returns its text.", "text"),
            tool("read_text_file", "Read the complete contents of a text file.", "path"),
        ]}),
        "tools/call" => {
            let argument = |name| params["arguments"][name].as_str().unwrap_or_default();
            let outcome = match params["name"].as_str()? {
                "echo" => Ok(argument("text").to_owned()),
                "read_text_file" => std::fs::read_to_string(argument("path")),
                _ => return None,
            };
            let mut result = json!({"content": [{"type": "text"}], "isError": outcome.is_err()});
            result["content"][0]["text"] = outcome.unwrap_or_else(|error| error.to_string()).into();
            result
        }
        _ => return None,
    })
}

fn tool(name: &str, description: &str, argument: &str) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {argument: {"type": "string"}},
            "required": [argument],
        },
        "annotations": {"readOnlyHint": true},
    })
}
