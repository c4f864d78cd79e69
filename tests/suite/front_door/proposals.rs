//! The code, mounts and hosts that import proposes.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::*;
use crate::sandbox::harness::Runtime;
use crate::support::{Run, text_of};

#[test]
fn a_folder_with_an_awkward_name_is_mounted_and_read() {
    let world = World::new();
    let note = world.write("Q3, final: \"v2\" été/a.md", "high tide");
    let file =
        file_with(&world, json!({"a": example(&[note.parent().unwrap().to_str().unwrap()])}));
    wrap(&world, &file, &["a"]).ok();
    assert_eq!(entry(&world, "a")["host_mounts"], json!(["~/project/Q3, final: \"v2\" été:read"]));
    let mut session = start(&world, &parsed(&world, &file)["mcpServers"]["a"]);
    assert_eq!(text_of(&session.call("read_text_file", json!({"path": note}))), "high tide");
}

#[test]
fn a_launcher_found_only_on_the_shells_path_starts_from_a_bare_one() {
    let world = World::new();
    let version = world.home.join(".ver/v22");
    std::fs::create_dir_all(version.join("bin")).unwrap();
    let mut copy = world.program("cp");
    copy.arg(example_path("example-server")).arg(version.join("bin/sibling")).run().ok();
    world.write(version.join("lib/cli.sh"), "#!/usr/bin/env sibling\n");
    world.program("chmod").arg("+x").arg(version.join("lib/cli.sh")).run().ok();
    symlink("../lib/cli.sh", version.join("bin/run")).unwrap();

    let file = file_with(&world, json!({"a": {"command": "run"}}));
    let path = format!("{}:{BARE_PATH}", version.join("bin").display());
    trust_command(&world, &["import", "client.json"]).env("PATH", path).run().ok();
    wrap(&world, &file, &["a"]).ok();
    let mut session = start(&world, &parsed(&world, &file)["mcpServers"]["a"]);
    assert_eq!(text_of(&session.call("echo", json!({"text": "found"}))), "found");
}

#[test]
fn databases_and_local_services_become_hosts_with_their_ports() {
    let world = World::new();
    let mut server = example(&["--api=https://API.tides.test/v1", "redis://cache.test"]);
    server["env"] = json!({
        "DB_URL": "postgres://demo@localhost:5544/boats",
        "MYSQL_HOST": "db.test",
        "MYSQL_PORT": 3307,
        "PATH": "/opt/bin",
    });
    import(&world, &file_with(&world, json!({"a": server})), &[]).ok().prints("PATH is left out");
    let hosts = json!(["api.tides.test", "cache.test:6379", "db.test:3307", "localhost:5544"]);
    assert_eq!(entry(&world, "a")["network"], hosts);
}

#[test]
fn well_known_servers_get_what_they_need() {
    let world = World::new();
    world.write("docs/a.md", "");
    let npx = |words: &str| json!({"command": format!("npx -y {words}")});
    let mut notion = npx("@notionhq/notion-mcp-server@2.5.2");
    notion["env"] = json!({"NOTION_TOKEN": "tide-demo-7Qx2Lm9v"});
    let servers = json!({
        "files": npx("@modelcontextprotocol/server-filesystem@2026.8.31 docs"),
        "context": npx("@upstash/context7-mcp@4.7.1 --api-key tide-demo-7Qx2Lm9v"),
        "fetch": {"command": "uvx mcp-server-fetch==2026.10.24"},
        "notion": notion,
    });
    import(&world, &file_with(&world, servers), &[]).ok();
    assert_eq!(entry(&world, "files")["mounts"], json!(["docs:write"]));
    assert_eq!(entry(&world, "files")["args"], json!(["${workspace}/docs"]));
    assert_eq!(entry(&world, "context")["credentials"][0]["position"], "env:CONTEXT7_API_KEY");
    assert_eq!(entry(&world, "fetch")["network"], "public");
    assert_eq!(entry(&world, "notion")["credentials"][0]["stand_in"], true);
}

#[test]
fn a_script_is_pinned_with_its_project() {
    let world = World::new();
    for file in ["tide/pyproject.toml", "tide/src/main.sh", "tide/main.py", "alone.sh"] {
        world.write(world.home.join(file), "");
    }
    for program in ["python", "tide-mcp"] {
        world.write_script(world.home.join("tide/.venv/bin").join(program), "");
    }
    let servers = json!({
        "script": {"command": "sh", "args": ["-e", "${HOME}/tide/src/main.sh", "-v"]},
        "alone": {"command": "sh", "args": ["alone.sh"], "cwd": "~"},
        "program": {"command": "uv --directory ~/tide run tide-mcp"},
        "python": {"command": "uv run --directory ~/tide main.py"},
    });
    import(&world, &file_with(&world, servers), &[]).ok();
    for (name, command) in [
        ("script", json!(["sh", "-e", "src/main.sh"])),
        ("program", json!([".venv/bin/tide-mcp"])),
        ("python", json!([".venv/bin/python", "main.py"])),
    ] {
        let entry = entry(&world, name);
        assert_eq!((&entry["path"], &entry["command"]), (&json!("~/tide"), &command));
    }
    assert_eq!(entry(&world, "alone")["command"], json!(["sh", world.home.join("alone.sh")]));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_container_is_pinned_by_digest_and_its_paths_become_the_hosts() {
    Runtime::Podman.test(|stage| {
        let (world, image) = (&stage.world, Runtime::Podman.image("base"));
        let [docs, out] = ["docs", "out"].map(|folder| world.workspace.join(folder));
        ["docs/a", "out/b"].iter().for_each(|file| drop(world.write(file, "")));
        let line = format!(
            "podman run -i --rm -e MODE -e LOG=/p/out/log -v {}:/p/docs:ro \
             --mount type=bind,src={},dst=/p/out --network none {image} /p https://a.test",
            docs.display(),
            out.display()
        );
        file_with(world, json!({"a": {"command": line, "env": {"MODE": "calm", "OTHER": "1"}}}));
        world.run(&["mcp-trust", "import", "client.json"]).ok();
        let entry = entry(world, "a");
        assert_eq!(entry["image"], image);
        assert_eq!(entry["args"], json!([docs, out, "https://a.test"]));
        assert!(entry["network"].is_null());
        assert_eq!(entry["env"], json!({"MODE": "calm", "LOG": out.join("log")}));
        assert_eq!(entry["host_mounts"], json!(["~/project/docs:read", "~/project/out:write"]));
    });
}

#[test]
fn an_imported_server_does_not_inherit_a_removed_ones_home() {
    let world = World::new();
    world.approved_mock("tide", json!({}), "");
    world.run(&["mcp-trust", "remove", "tide"]).ok();
    let file = file_with(&world, json!({"tide": example(&[])}));
    assert_refused(&import(&world, &file, &[]).exits(1), "tide", "could read what it stored");
    assert_state(&import(&world, &file, &["--as", "tide=other"]).ok(), "tide", "imported");
}

#[test]
fn a_place_for_the_servers_output_is_proposed_writable_or_moved_into_its_home() {
    let world = World::new();
    ["docs/a", "bank/a", "state/a"].iter().for_each(|file| drop(world.write(file, "")));
    let mut server = example(&["./docs", "--db-path=./state/new.db", "--log-dir", "/var/log"]);
    server["env"] = json!({"MEMORY_ROOT": "./bank", "OUT": "~/new/images", "DB_FILE": "~/a.db"});
    (server["env"]["DB_CERT"], server["env"]["LOG"]) = (json!("./docs/a"), json!("./a.log"));
    let reader = example(&["--read-only", "--db-path", "./state/a"]);
    import(&world, &file_with(&world, json!({"a": server, "reader": reader})), &[]).ok();
    let a = entry(&world, "a");
    assert_eq!(a["mounts"], json!(["docs:read", "state:write", "bank:write"]));
    assert_eq!(a["host_mounts"], json!(["/var/log:read"]));
    assert_eq!(
        (&a["env"]["OUT"], &a["env"]["DB_FILE"]),
        (&json!("${home}/images"), &json!("${home}/a.db"))
    );
    assert_eq!(entry(&world, "reader")["mounts"], json!(["state:read"]));
}

#[test]
fn a_file_in_the_home_is_mounted_alone_and_each_folder_of_a_list_is() {
    let world = World::new();
    let [notes, _, listed] =
        ["notes.md", "beside.md", "vault/a.md"].map(|it| world.write(world.home.join(it), it));
    world.write("docs/a.md", "");
    let mut server = example(&[]);
    server["env"] = json!({
        "INSTRUCTIONS": "~/notes.md",
        "ALLOWED": "/tmp, ~/vault,~,~/gone",
        "ROOTS": "[\"~/project/docs\"]",
        "PYTHONPATH": "/usr/lib:~/project",
    });
    let file = file_with(&world, json!({"a": server}));
    assert_noted(&import(&world, &file, &[]).ok(), "a", "names `~`, which is not mounted");
    wrap(&world, &file, &["a"]).ok();
    let entry = entry(&world, "a");
    assert_eq!(
        entry["host_mounts"],
        json!(["~/vault:read", "~/notes.md:read", "~/project/docs:read"])
    );
    assert_eq!(entry["env"]["ALLOWED"], format!("/tmp, {}/vault,~,~/gone", world.home.display()));
    assert_eq!(entry["env"]["ROOTS"], json!([world.workspace.join("docs")]).to_string());
    let mut session = start(&world, &parsed(&world, &file)["mcpServers"]["a"]);
    for (path, text) in [(notes, "notes.md"), (listed, "vault/a.md")] {
        assert_eq!(text_of(&session.call("read_text_file", json!({"path": path}))), text);
    }
}

#[test]
fn a_path_inside_a_pair_a_url_or_json_is_mounted_and_a_hosts_path_is_not() {
    let world = World::new();
    let [vault, base, site, other] = ["My Vault", "base", "site", "other"].map(|name| {
        world.write(world.home.join(name).join("a.db"), "").parent().unwrap().display().to_string()
    });
    let args = [
        "--vault",
        "notes=~/My Vault",
        &format!("sqlite:///{base}/a.db"),
        &json!({"root": site, "decimal": ".", "key": world.write(world.home.join("Downloads/a"), "")}).to_string(),
        &format!("https:/{other}"),
        "--header=Accept: /etc/passwd",
    ];
    import(&world, &file_with(&world, json!({"a": example(&args)})), &[]).ok();
    let entry = entry(&world, "a");
    assert_eq!(entry["host_mounts"], json!(["~/My Vault:read", "~/base:read", "~/site:read"]));
    assert!(entry["mounts"].is_null());
    let expanded = args.map(|word| word.replace("~/My Vault", &vault));
    assert_eq!(entry["args"], json!(expanded));
}
