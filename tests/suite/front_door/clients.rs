//! Each client's files, found by `--client`.

use serde_json::json;

use super::{assert_state, entry, example, parsed, row, start, trust_command, wrap};
use crate::support::{Run, World, assert_has, example_path, text_of};

const CLIENTS: [(&str, &str, &str); 10] = [
    ("claude-code", ".claude.json", "mcpServers"),
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", ".config/Code/User/mcp.json", "servers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers"),
    ("zed", ".config/zed/settings.json", "context_servers"),
    ("copilot", ".copilot/mcp-config.json", "mcpServers"),
    ("devin", ".config/devin/mcp_config.json", "mcpServers"),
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

#[test]
fn doctor_finds_servers_wherever_a_client_keeps_them() {
    let world = World::new();
    let (one, moved) = (json!({"a": example(&[])}), world.home.join("elsewhere/tides"));
    let under = |key: &str| json!({key: one});
    let files = [
        (".config/opencode/opencode.jsonc", under("mcp")),
        ("project/.opencode/opencode.json", json!({"mcp": under("servers")})),
        (".copilot/mcp-config.json", under("mcpServers")),
        ("project/.github/mcp.json", under("mcpServers")),
        ("project/.devin/mcp_config.json", under("mcpServers")),
        (".config/Code/User/profiles/-4f2a/mcp.json", under("servers")),
        (".config/Code/User/settings.json", under("mcp.servers")),
        (".vscode-server/data/User/mcp.json", under("servers")),
        (".claude/plugins/cache/market/bare/1.0.0/.mcp.json", one.clone()),
        (".claude/plugins/cache/market/inline/2/.claude-plugin/plugin.json", under("mcpServers")),
        ("elsewhere/tides/servers.json", under("mcpServers")),
        (".gemini/extensions/tides/gemini-extension.json", under("mcpServers")),
    ];
    for (path, root) in &files {
        world.write(world.home.join(path), root.to_string());
    }
    let (plugins, named) =
        (world.home.join(".claude/plugins"), r#"{"mcpServers": "./servers.json"}"#);
    let installed = json!({"plugins": {"tides@own": [{"installPath": moved}]}});
    world.write(plugins.join("installed_plugins.json"), installed.to_string());
    world.write(moved.join(".claude-plugin/plugin.json"), named);
    world.write(plugins.join("cache/market/bare/0.9.0/.mcp.json"), one.to_string());
    world.write(plugins.join("cache/market/bare/0.9.0/.orphaned_at"), "1");

    let report = trust_command(&world, &["doctor"]).run().exits(1).stdout;
    for (path, _) in &files {
        assert_has(&report, &format!("{path} starts these unconfined: a"));
    }
    assert_eq!(report.matches("starts these unconfined").count(), files.len());
}

#[test]
fn a_plugins_server_is_wrapped_from_its_own_folder() {
    let world = World::new();
    let plugin = world.home.join(".claude/plugins/cache/market/tides/1.0.0");
    world.write(plugin.join(".claude-plugin/plugin.json"), "{}");
    world.write(plugin.join("main.sh"), "exec \"${0%/*}/server\"");
    world.program("cp").arg(example_path("example-server")).arg(plugin.join("server")).run().ok();
    let servers = json!({"a": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/main.sh"]}});
    let file = world.write(plugin.join(".mcp.json"), servers.to_string());
    wrap(&world, &file, &["a"]).ok().prints("an update of its plugin unwraps it");
    let mut session = start(&world, &parsed(&world, &file)["a"]);
    assert_eq!(text_of(&session.call("echo", json!({"text": "hi"}))), "hi");
}

#[test]
fn opencodes_entries_keep_their_dialect_and_their_project() {
    let world = World::new();
    let local = json!({"type": "local", "command": [example_path("example-server")]});
    let file = world.write("opencode.json", json!({"mcp": {"servers": {"a": local}}}).to_string());
    wrap(&world, &file, &["a"]).ok();
    assert_eq!(entry(&world, "a")["workspaces"], json!(["~/project"]));
    let wrapped = &parsed(&world, &file)["mcp"]["servers"]["a"];
    assert_eq!((&wrapped["type"], &wrapped["command"][1]), (&json!("local"), &json!("a")));
}
