//! Real servers, moved out of a config and started by real clients.

use nix::sched::{CloneFlags, unshare};
use serde_json::json;

use super::*;
use crate::packages::real::trust;
use crate::remote::{server, site::Site};
use crate::support::{Run, assert_has, is_error, need_program, need_rig, rig, text_of};

const SERVERS: [&str; 5] = ["files", "git", "memory", "time", "tides"];
const CLAUDE: &str = "client-apps/node_modules/@anthropic-ai/claude-code-linux-x64/claude";
const GEMINI: &str = "client-apps/node_modules/.bin/gemini";
const CODEX: &str = "codex/node_modules/.bin/codex";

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
    for name in SERVERS {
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

    // A network namespace belongs to the thread that makes it, and to what that thread starts.
    let offline = || {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        world.program("ip").args(["link", "set", "lo", "up"]).run().ok();
        real_clients_connect(&world, servers);
    };
    std::thread::scope(|scope| scope.spawn(offline).join().unwrap());
}

#[test]
#[ignore = "needs scripts/test"]
fn the_real_codex_loads_a_wrapped_entry_that_had_a_login() {
    if !need_rig(CODEX) {
        return;
    }
    let offline = || {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let world = World::new();
        world.program("ip").args(["link", "set", "lo", "up"]).run().ok();
        let site = Site::start(server::stateless);
        let text = format!(
            "[mcp_servers.tides]\nurl = '{}'\noauth_resource = 'urn:tides'\nscopes = ['read']\n\
             http_headers = {{ X-Region = 'north' }}\nstartup_timeout_sec = 90\n",
            site.mcp()
        );
        wrap(&world, &world.write(world.home.join(".codex/config.toml"), text), &["tides"]).ok();
        assert_has(&list_servers(&world, &rig(CODEX)), "mcp-session");
    };
    std::thread::scope(|scope| scope.spawn(offline).join().unwrap());
}

fn real_clients_connect(world: &World, mut servers: Value) {
    let site = Site::start(server::stateless);
    servers["tides"]["url"] = json!(site.mcp());
    trust(world, &["remove", "tides"]).ok();
    let settings = json!({
        "mcpServers": servers,
        "security": {"folderTrust": {"enabled": false}},
        "projects": {world.workspace.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    for (path, program) in [(".claude.json", CLAUDE), (".gemini/settings.json", GEMINI)] {
        let file = world.write(world.home.join(path), settings.to_string());
        wrap(world, &file, &["tides"]).ok();
        let sessions = world.logged("server.start").len();
        // Gemini gives a server five seconds, which Python can miss on a busy machine.
        let (mut listing, mut missing) = (String::new(), SERVERS.to_vec());
        for _ in 0..8 {
            listing = list_servers(world, &rig(program));
            missing.retain(|name| {
                let line = listing.lines().find(|it| it.contains(&format!("mcp-session {name}")));
                !line.is_some_and(|line| line.contains(" Connected"))
            });
            if missing.is_empty() {
                break;
            }
        }
        assert!(missing.is_empty(), "{missing:?}: {listing}");
        assert!(world.logged("server.start").len() >= sessions + SERVERS.len(), "{listing}");
    }
}

/// `mcp list` of a client that has none of the tester's variables.
fn list_servers(world: &World, client: &Path) -> String {
    let node = which::which("node").unwrap();
    let path = format!("{}:{BARE_PATH}", node.parent().unwrap().display());
    let mut command = world.program(client);
    command.env_clear().env("HOME", &world.home).env("PATH", path);
    command.env("MCP_CONFINE_RUN", &world.run_folder).env("MCP_TIMEOUT", "120000");
    let ran = command.args(["mcp", "list"]).run().ok();
    ran.stdout + &ran.stderr
}
