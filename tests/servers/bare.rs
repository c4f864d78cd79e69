//! An MCP server with no dependencies. `scripts/rig/containers` links it statically, for an image
//! that holds nothing else.

use std::io::stdin;

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let greeting = std::env::var("GREETING").unwrap_or_default();
    for line in stdin().lines().map_while(Result::ok) {
        let Some((_, rest)) = line.split_once(r#""id":"#) else { continue };
        let id: String = rest.chars().take_while(char::is_ascii_digit).collect();
        let answer = if line.contains(r#""initialize""#) {
            r#""result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bare","version":"1"}}"#.to_owned()
        } else if line.contains(r#""tools/list""#) {
            r#""result":{"tools":[{"name":"greet","inputSchema":{"type":"object"}}]}"#.to_owned()
        } else if line.contains(r#""tools/call""#) {
            let text = format!("{greeting} {}", words.join(" "));
            format!(r#""result":{{"content":[{{"type":"text","text":{text:?}}}]}}"#)
        } else {
            r#""error":{"code":-32601,"message":"unknown method"}"#.to_owned()
        };
        println!(r#"{{"jsonrpc":"2.0","id":{id},{answer}}}"#);
    }
}
