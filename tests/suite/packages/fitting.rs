//! The Python that a package gets, and what `import` proposes so that it starts.

use serde_json::{Value, json};

use super::npm::world_with_registry;
use super::registry::{Registry, node_server, trust, trust_command};
use crate::support::{Run, World, need_program};

const ANY: &str = "py3-none-any";

/// Imports an entry that starts `package` with `launcher`, and gives what it became.
fn imported(world: &World, launcher: &str, package: &str) -> Value {
    let servers = json!({"mcpServers": {package: {"command": launcher, "args": [package]}}});
    world.write("client.json", servers.to_string());
    trust(world, &["import", "client.json"]).ok();
    trust(world, &["show", package]).ok().json()["entry"].take()
}

#[test]
#[ignore = "needs scripts/test"]
fn a_server_for_the_old_sdk_is_held_to_it_and_one_for_the_new_is_not() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    for version in ["1.9", "2.0"] {
        registry.publish_release(("mcp", version), ANY, &[], &[("mcp.py", "")]);
    }
    for (name, requires, code, constraints) in [
        ("old", "mcp>=1", "from mcp.server.fastmcp import FastMCP", json!(["mcp<2"])),
        ("bound", "mcp>=2", "", Value::Null),
        ("new", "mcp", "from mcp.server.mcpserver import MCPServer", Value::Null),
    ] {
        registry.publish_wheel(name, ANY, &[requires], &[("server.py", code)]);
        assert_eq!(imported(&world, "uvx", name)["constraints"], constraints, "{name}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_required_native_module_is_built_and_an_optional_one_is_not() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("prebuild-install", "1.0.0");
    let native = json!({"name": "keel", "version": "1.0.0", "hasInstallScript": true,
        "scripts": {"install": "true"}, "dependencies": {"prebuild-install": "1"}});
    registry.publish_npm(native, &[]);
    for (name, list, build) in [("a", "dependencies", true), ("b", "optionalDependencies", false)] {
        let about = json!({"name": name, "version": "1.0.0", "bin": "cli.js", list: {"keel": "1"}});
        registry.publish_npm(about, &[("cli.js", &node_server("1"))]);
        assert_eq!(imported(&world, "npx", name)["build"] == true, build, "{name}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_python_that_the_package_accepts_is_found_among_a_version_managers() {
    if !need_program("uv") {
        return;
    }
    let registry = Registry::start();
    registry.publish_wheel("clay", "cp310-cp310-manylinux2014_x86_64", &[], &[("clay.py", "")]);
    for (name, requires, wanted) in [
        ("newer", "clay; extra == 'none'\nRequires-Python: >=3.14", "3.14"),
        ("bounded", "clay; extra == 'none'\nRequires-Python: >=3.9, <3.11", "3.10"),
        ("pinned", "clay", "3.10"),
    ] {
        let world = World::new();
        registry.use_in(&world);
        registry.publish_wheel(name, ANY, &[requires], &[("server.py", "")]);
        // Each is the system's Python, and reports another version.
        let store = world.home.join(".pyenv");
        for version in ["3.10", "3.14"] {
            let edits =
                format!(r#"-e 's/"3\.[0-9]+/"{version}/g' -e "s|/usr/bin/python3\"|$0\"|""#);
            let script = format!(r#"/usr/bin/python3 "$@" | sed -E {edits}g"#);
            world.write_script(store.join(format!("versions/{version}/bin/python3")), &script);
        }
        let servers = json!({"mcpServers": {"a": {"command": "uvx", "args": [name]}}});
        world.write("client.json", servers.to_string());
        // Only uv is taken from PATH, which may hold more Pythons.
        let path = format!("/usr/bin:{}", which::which("uv").unwrap().parent().unwrap().display());
        let mut import = trust_command(&world, &["import", "client.json"]);
        import.env("PYENV_ROOT", store).env("PATH", path).run().ok();
        let mut candidates = std::fs::read_dir(world.data.join("code/candidates")).unwrap();
        let candidate = world.read(candidates.next().unwrap().unwrap().path());
        assert!(
            candidate.replace(' ', "").contains(&format!(r#""python":"{wanted}""#)),
            "{name}: {candidate}"
        );
    }
}
