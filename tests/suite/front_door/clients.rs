//! Each client's files, found by `--client`.

use serde_json::json;

use super::{assert_state, entry, example, parsed, row, start, trust_command, wrap};
use crate::support::{Run, World, assert_has, example_path, text_of};

const CLIENTS: [(&str, &str, &str); 8] = [
    ("claude-code", ".claude.json", "mcpServers"),
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", ".config/Code/User/mcp.json", "servers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers"),
    ("zed", ".config/zed/settings.json", "context_servers"),
];

#[test]
fn each_clients_own_file_is_wrapped_and_restored_and_all_share_one_approval() {
    let (world, program) = (World::new(), example_path("example-server"));
    for (client, path, key) in CLIENTS {
        let original = match client {
            "codex" => format!("model = 'x'\n\n[{key}.tides] # mine\ncommand = {program:?}\n"),
            _ => json!({"theme": "dark", key: {"tides": example(&[])}}).to_string(),
        };
        let file = world.write(world.home.join(path), &original);
        let trust = |words: &[&str]| {
            trust_command(&world, &[words, &["--client", client]].concat()).run().ok()
        };
        if client == "claude-code" {
            trust(&["import"]);
            world.approve("tides");
        }
        assert_state(&trust(&["import", "--wrap"]), "tides", "wrapped");
        let mut session = start(&world, &parsed(&world, &file)[key]["tides"]);
        assert_eq!(text_of(&session.call("echo", json!({"text": client}))), client);
        trust(&["unwrap"]);
        assert_eq!(world.read(&file), original);
    }
}

#[test]
fn a_client_with_no_config_says_where_it_looked() {
    let ran = trust_command(&World::new(), &["import", "--client", "cursor"]).run();
    ran.exits(2).says("home/.cursor/mcp.json or ").says("project/.cursor/mcp.json");
}

#[test]
fn a_projects_servers_stay_with_their_project_and_keep_their_names() {
    let world = World::new();
    let other =
        world.write(world.home.join("other/docs/a.md"), "other").parent().unwrap().to_owned();
    let note = world.write("docs/a.md", "high tide");
    let other = other.parent().unwrap();
    let servers = json!({"mcpServers": {"files": example(&["./docs"])}});
    let own = json!({"projects": {other.to_str().unwrap(): servers}});
    world.write(world.home.join(".claude.json"), own.to_string());
    let file = world.write(".mcp.json", servers.to_string());

    let ran = trust_command(&world, &["import", "--client", "claude-code"]).run().ok();
    assert_has(row(&ran, "files")["reason"].as_str().unwrap(), "approve files --workspace /");
    assert_eq!(entry(&world, "files")["workspaces"], json!(["~/other"]));
    assert_eq!(entry(&world, "files-2")["workspaces"], json!(["~/project"]));
    assert_eq!(entry(&world, "files-2")["mounts"], json!(["docs:read"]));

    wrap(&world, &file, &["files-2"]).ok();
    let mut session = start(&world, &parsed(&world, &file)["mcpServers"]["files"]);
    assert_eq!(text_of(&session.call("read_text_file", json!({"path": note}))), "high tide");
}

#[test]
fn an_entry_for_every_project_still_follows_the_clients_project() {
    let world = World::new();
    let servers = json!({"servers": {"files": example(&["${workspaceFolder}"])}});
    let file = world.write(world.home.join(".config/Code/User/mcp.json"), servers.to_string());
    wrap(&world, &file, &["files"]).ok().prints("in each other project");
    assert_eq!(
        parsed(&world, &file)["servers"]["files"]["args"],
        json!(["files", "--workspace", "${workspaceFolder}"])
    );
}
