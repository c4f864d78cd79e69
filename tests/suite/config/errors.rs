use serde_json::json;

use crate::support::{Run, World, assert_lacks};

const ENTRY: &str = "[[server]]\nname = \"a\"\n";

#[test]
fn each_mistake_is_named_with_its_line_and_fix() {
    let digest = "ab".repeat(32);
    let cases = [
        (
            "command = [\"x\"]\nmount = [\"docs\"]",
            "line 4: unknown key `mount`; did you mean `mounts`?",
        ),
        ("Command = [\"x\"]", "unknown key `Command`; did you mean `command`?"),
        (
            "command = [\"x\"]\non_drift = \"withhold\"",
            "unknown value `withhold`; did you mean `withhold-",
        ),
        (
            "command = [\"x\"]\n[server.tools]\nt = { one = true }",
            "unknown key `one`; did you mean `on`?",
        ),
        ("", "line 1: server `a`: it needs one of"),
        ("package = \"npm:x@1.0.0\"\nurl = \"https://h.test\"", "both `package` and `url`"),
        ("package = \"npm:x@latest\"", "needs an exact version"),
        ("package = \"npm:--prefix@1.0.0\"", "is not a package's name"),
        ("command = \"npx -y tide\"", "never a shell line"),
        ("command = [\"x\"]\nengine = \"docker\"", "`engine` needs an `image`"),
        ("path = \"src\"", "`path` needs a `command`"),
        ("image = \"r.test/x:latest\"", "has no digest"),
        (&format!("image = \"r.test/x:1@sha256:{digest}\""), "a tag beside its digest"),
        ("url = \"http://h.test/mcp\"", "plain http is only for this machine"),
        (
            "url = \"https://h.test\"\nmounts = [\"docs\"]",
            "`mounts` has no effect on a remote server",
        ),
        (
            "command = [\"x\"]\ntransport = \"host-process\"\nnetwork = [\"h.test\"]",
            "`network` has no effect on a host process",
        ),
        ("command = [\"x\"]\nmounts = [\"../x\"]", "not inside the workspace"),
        ("command = [\"x\"]\nmounts = [\"docs:rw\"]", "must end in `:read` or `:write`"),
        ("command = [\"x\"]\nnetwork = [\"https://api.tides.test/v1\"]", "write `api.tides.test`"),
        ("command = [\"x\"]\nnetwork = [\"*.test\"]", "public suffix"),
        ("command = [\"x\"]\ncredential = \"k\"", "no [[credential]] is named `k`"),
        ("command = [\"x\"]\nmemory = \"lots\"", "is not a size"),
        ("command = [\"x\"]\ncall_timeout = 0", "a time-out is a number of seconds"),
        ("command = [\"x\"]\ncall_timeout = \"30s\"", "a number, with no quotes and no unit"),
        ("command = [“x”]", "curly quotes"),
        (
            "command = [\"x\"]\n[[server]]\nname = \"A\"\ncommand = [\"x\"]",
            "line 4: there is already a server named `A`",
        ),
    ];
    let world = World::new();
    for (keys, expected) in cases {
        world.set_config(&format!("{ENTRY}{keys}\n"));
        world.run(&["mcp-trust", "show", "a"]).exits(2).says("mcp.toml: line ").says(expected);
    }
}

#[test]
fn a_key_in_env_is_refused_with_the_command_that_stores_it_and_never_repeated() {
    let world = World::new();
    let token = format!("ghp_{}", "a1B".repeat(12));
    for (keys, value) in [
        (format!("env = {{ ANY = \"{token}\" }}"), token.as_str()),
        ("env = { TIDE_API_KEY = \"tide-demo-7Qx2Lm9v\" }".into(), "7Qx2Lm9v"),
        ("env = { DB = \"postgres://demo:hunter22@db.test/x\" }".into(), "hunter22"),
        (format!("args = [\"--key={token}\"]"), token.as_str()),
    ] {
        world.set_config(&format!("{ENTRY}command = [\"x\"]\n{keys}\n"));
        let refused = world.run(&["mcp-trust", "show", "a"]).exits(2).says("mcp-bind set a-key");
        assert_lacks(&refused.stderr, value);
    }
    world.set_config(&format!(
        "{ENTRY}command = [\"x\"]\nenv = {{ MODE = \"prod\", MAX_TOKENS = \"4096\" }}\n"
    ));
    world.run(&["mcp-trust", "show", "a"]).ok();
}

#[test]
fn a_config_in_the_current_folder_is_never_picked_up() {
    let world = World::new();
    for planted in ["mcp.toml", "mcp-confine/mcp.toml"] {
        world.write(planted, format!("{ENTRY}command = [\"x\"]\n"));
    }
    world
        .command(&["mcp-trust", "show", "a"])
        .env("XDG_CONFIG_HOME", ".")
        .run()
        .exits(2)
        .says("no server is named `a`");
    world.run(&["mcp-trust", "show", "a", "--config", "mcp.toml"]).ok();
    world.command(&["mcp-trust", "show", "a"]).env("MCP_CONFINE_CONFIG", "mcp.toml").run().ok();
}

#[test]
fn a_config_past_the_limit_is_refused_and_one_just_below_is_read() {
    let world = World::new();
    let entry = format!("{ENTRY}command = [\"x\"]\n#");
    world.set_config(&(entry.clone() + &"x".repeat((4 << 20) - entry.len())));
    world.run(&["mcp-trust", "show", "a"]).ok();
    world.run(&["mcp-trust", "show", "a", "--config", "/dev/zero"]).exits(2).says("limit of 4 MiB");
}

#[test]
fn a_spec_is_checked_as_strictly_as_a_config() {
    let world = World::new();
    world.add_mock("a", json!({}), "");
    let spec = world.run(&["mcp-trust", "show", "a"]).json();
    for (pointer, value, expected) in [
        ("/format", json!(2), "it has format 2"),
        ("/policy", json!({"allow_all": true}), "unknown field `allow_all`"),
        ("/entry/mounts", json!(["../.."]), "not inside the workspace"),
    ] {
        let mut changed = spec.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        world
            .command(&["mcp-hash", "read", "-"])
            .run_with(changed.to_string())
            .exits(2)
            .says(expected);
    }
}
