//! Real servers, moved out of a config and started by real clients.

use std::ffi::OsStr;

use serde_json::json;

use super::*;
use crate::packages::real::trust;
use crate::remote::{server, site::Site};
use crate::support::{Run, assert_has, is_error, is_root, need_program, need_rig, rig, text_of};

const LOCAL: [&str; 4] = ["files", "git", "memory", "time"];
const CLAUDE: &str = "client-apps/node_modules/@anthropic-ai/claude-code-linux-x64/claude";
const GEMINI: &str = "client-apps/node_modules/.bin/gemini";

#[test]
#[ignore = "needs scripts/test"]
fn real_servers_are_moved_and_work_in_real_clients_and_are_moved_back() {
    if !(need_program("npm") && need_program("uv") && need_rig(CLAUDE) && need_rig(GEMINI)) {
        return;
    }
    let (world, site) = (World::new(), Site::start(server::stateless));
    let note = world.write("docs/a.md", "high tide at noon");
    let docs = note.parent().unwrap();
    world.program("git").args(["init", "-q", "docs"]).run().ok();
    let npx = |name| format!("npx -y @modelcontextprotocol/server-{name}@2026.8.31");
    let servers = json!({
        "files": {"command": npx("filesystem"), "args": [docs]},
        "git": {"command": "uvx", "args": ["mcp-server-git@2026.10.19", "--repository", docs]},
        "memory": {"command": npx("memory")},
        "time": {"type": "stdio", "command": "uvx", "args": ["mcp-server-time==2026.10.19"]},
        "tides": {"type": "http", "url": site.mcp()},
    });
    let original = format!("{:#}\n", json!({"mcpServers": servers}));
    let file = world.write(world.home.join(".claude.json"), &original);

    import(&world, &file, &[]).ok();
    for name in LOCAL.iter().chain(&["tides"]) {
        trust(&world, &["approve", name, "--yes", "--read", "*"]).ok();
    }
    import(&world, &file, &["--wrap"]).ok();
    let wrapped = parsed(&world, &file)["mcpServers"].take();
    let harbour = json!({"name": "harbour", "entityType": "place", "observations": []});
    for (name, tool, arguments, expected) in [
        ("files", "read_text_file", json!({"path": note}), "high tide at noon"),
        ("git", "git_status", json!({"repo_path": docs}), "a.md"),
        ("memory", "create_entities", json!({"entities": [harbour]}), "harbour"),
        ("time", "get_current_time", json!({"timezone": "Asia/Tokyo"}), "+09:00"),
        ("tides", "echo", json!({"text": "slack water"}), "slack water"),
    ] {
        let result = start(&world, &wrapped[name]).call(tool, arguments);
        assert!(!is_error(&result), "{result}");
        assert_has(&text_of(&result), expected);
    }
    unwrap(&world, &file).ok();
    assert_eq!(world.read(&file), original);

    // The remote server is outside the clients' network namespace.
    let mut local = json!({"mcpServers": servers, "security": {"folderTrust": {"enabled": false}}});
    local["mcpServers"].as_object_mut().unwrap().remove("tides");
    local["projects"] =
        json!({world.workspace.to_str().unwrap(): {"hasTrustDialogAccepted": true}});
    for (path, program) in [(".claude.json", CLAUDE), (".gemini/settings.json", GEMINI)] {
        let file = world.write(world.home.join(path), local.to_string());
        import(&world, &file, &["--wrap"]).ok();
        let sessions = world.logged("server.start").len();
        let listing = list_offline(&world, rig(program).as_os_str());
        for name in LOCAL {
            let line = listing.lines().find(|line| line.contains(&format!("mcp-session {name}")));
            assert!(line.is_some_and(|line| line.contains(" Connected")), "{name}: {listing}");
        }
        assert!(world.logged("server.start").len() >= sessions + LOCAL.len(), "{listing}");
    }
}

/// `mcp list` of a client that has nothing but loopback, and none of the tester's variables.
fn list_offline(world: &World, client: &OsStr) -> String {
    let node = which::which("node").unwrap();
    let path = format!("{}:{BARE_PATH}:/usr/sbin:/sbin", node.parent().unwrap().display());
    let mut command = world.program("unshare");
    command.env_clear().env("HOME", &world.home).env("PATH", path);
    command.env("MCP_CONFINE_RUN", &world.run_folder).env("MCP_TIMEOUT", "120000");
    let mut start = "exec";
    if !is_root() {
        command.args(["--user", "--map-current-user", "--keep-caps"]);
        start = "exec setpriv --inh-caps=-all --ambient-caps=-all";
    }
    let script = format!("ip link set lo up && {start} \"$0\" mcp list 2>&1");
    command.args(["--net", "sh", "-c", &script]).arg(client).run().ok().stdout
}
