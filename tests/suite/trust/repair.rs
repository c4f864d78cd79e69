//! A server that does not start, or not the same way twice: the cause, and the fix.

use serde_json::json;

use super::dialog::Terminal;
use super::trust;
use crate::packages::registry::python_server;
use crate::support::{Run, World, assert_has, assert_lacks};

/// The words that add a Python script as `kiln`.
fn add_script(world: &World, code: &str) -> Vec<String> {
    let script = world.write("kiln.py", code);
    let words = "add kiln --yes --read * --on-unlisted refuse -- /usr/bin/python3";
    words.split(' ').chain(script.to_str()).map(String::from).collect()
}

fn run(world: &World, words: &[String]) -> crate::support::Ran {
    trust(world, &words.iter().map(String::as_str).collect::<Vec<_>>())
}

fn describing(expression: &str) -> String {
    let description = format!("\"name\": \"tell\", \"description\": {expression},");
    python_server("1").replace("\"name\": \"tell\",", &description) + "main()"
}

#[test]
fn a_failed_start_names_its_likely_cause_and_fix() {
    for (said, fix) in [
        ("libnss3.so: cannot open shared object file", "apt-file search libnss3.so"),
        ("Error: getaddrinfo EAI_AGAIN api.kiln.test", "again with --network api.kiln.test"),
        ("KILN_URL environment variable is required", "again with --env KILN_URL=VALUE"),
        ("Please set KILN_DIR", "--env KILN_DIR=FOLDER --host-mount FOLDER"),
        ("ENOENT: no such file, open '/.mcp-confine/home/.kiln/login'", "in saved/kiln"),
        ("KeyError: 'KILN_API_KEY'", "--credential KILN_API_KEY"),
        ("JavaScript heap out of memory", "again with --memory 2048MiB"),
        ("no contexts are defined in kubeconfig", "set kiln --env KUBECONFIG=FOLDER/config"),
        ("NoRegionError: You must specify a region.", "AWS_PROFILE"),
        ("ENOENT: no such file or directory, mkdir '/a/node_modules/b/logs'", "${home}"),
        ("ERR_REQUIRE_ESM in Node.js v16.0.0", "select a newer Node"),
    ] {
        let world = World::new();
        run(&world, &add_script(&world, &format!("raise SystemExit({said:?})"))).exits(2).says(fix);
    }
}

#[test]
fn a_server_that_must_write_in_its_read_only_folder_is_told_the_grant() {
    for (mount, fix) in [("vault", "allow kiln --mount vault:write"), ("vault:write", "${home}")] {
        let world = World::new();
        let said = format!("EROFS: open '{}'", world.write("vault/note", "").display());
        let mut words = add_script(&world, &format!("raise SystemExit({said:?})"));
        words.insert(2, format!("--mount={mount}"));
        run(&world, &words).exits(2).says(fix);
    }
}

#[test]
fn a_terminal_is_offered_the_fix_and_only_a_yes_grants_it() {
    for (answer, code) in [("n", 1), ("y", 0)] {
        let world = World::new();
        let check = "import os\nif 'HTTPS_PROXY' not in os.environ: \
                     raise SystemExit('getaddrinfo EAI_AGAIN api.kiln.test')\n";
        let words = add_script(&world, &(check.to_owned() + &describing("''")));
        let mut terminal = Terminal::run(&world, &[vec!["mcp-trust".into()], words].concat());
        assert_has(&terminal.answer("[y/N]", answer), "again with --network api.kiln.test");
        assert_eq!(terminal.exit_code(), Some(code));
        assert_eq!(world.read(&world.config).contains("api.kiln.test"), code == 0);
    }
}

#[test]
fn a_terminal_is_offered_write_access_for_a_server_that_does_not_start_without() {
    let world = World::new();
    let note = world.write("vault/note", "");
    let mut words = add_script(&world, &format!("open({note:?}, 'a')\n{}", describing("''")));
    words.insert(2, "--mount=vault".into());
    let mut terminal = Terminal::run(&world, &[vec!["mcp-trust".into()], words].concat());
    assert_has(&terminal.answer("[y/N]", "y"), "change and delete");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_has(&world.read(&world.config), "vault:write");
}

#[test]
fn pythons_sets_are_steadied_in_a_new_entry_and_explained_in_an_old_one() {
    let world = World::new();
    run(&world, &add_script(&world, &describing("str(set(map(str, range(99))))"))).ok();
    world.edit_config("PYTHONHASHSEED", "OTHER");
    trust(&world, &["approve", "kiln", "--yes"])
        .exits(2)
        .says("differs between two starts")
        .says("mcp-trust set kiln --env PYTHONHASHSEED=0");
    trust(&world, &["set", "kiln", "--env", "PYTHONHASHSEED=0"]).ok();
    trust(&world, &["approve", "kiln", "--yes"]).ok();
}

#[test]
fn what_differs_at_every_start_is_left_out_on_request() {
    let world = World::new();
    let mut words = add_script(&world, &describing("__import__('os').urandom(9).hex()"));
    run(&world, &words).exits(2).says("again with --on-drift withhold-changed");
    words.insert(2, "--on-drift=withhold-changed".into());
    words.drain(4..6);
    run(&world, &words).ok().says("left out");
    assert_lacks(&world.read(&world.lock), "tell");
}

#[test]
fn doctor_and_a_session_start_the_server_and_explain_its_failure() {
    let world = World::new();
    let check = "import os\nif os.path.exists('used'): raise SystemExit('KILN_URL is not set')\n";
    let server =
        python_server("asked['method'] == 'tools/call' and open('used', 'w').name") + "main()";
    run(&world, &add_script(&world, &(check.to_owned() + &server))).ok();
    trust(&world, &["doctor"]).prints("approved and ready");
    world.call("kiln", "tell", serde_json::json!({})).ok();
    let fix = "mcp-trust set kiln --env KILN_URL=VALUE";
    trust(&world, &["doctor"]).exits(1).prints(fix);
    world.call("kiln", "tell", serde_json::json!({})).says(fix);
}

#[test]
fn a_server_that_looks_for_a_project_is_offered_the_workspace() {
    let check = "import os\nif not os.path.exists('kiln.toml'): raise SystemExit('Cannot find config file')\n";
    let prepare = || {
        let world = World::new();
        world.write("kiln.toml", "");
        let mut words = add_script(&world, &(check.to_owned() + &describing("''")));
        words.drain(5..7);
        (world, words)
    };
    let (world, words) = prepare();
    run(&world, &words).exits(2).says("again with --mount .");
    let mut terminal = Terminal::run(&world, &[vec!["mcp-trust".into()], words].concat());
    assert_has(&terminal.answer("[y/N]", "y"), "read all of this project");
    assert_eq!(terminal.exit_code(), Some(0));

    let (world, words) = prepare();
    let entry = format!("name = 'kiln'\ncommand = {:?}\nfollow_workspace = true", &words[6..]);
    world.set_config(&format!("[[server]]\n{entry}"));
    let approve = ["approve", "kiln", "--yes", "--read", "*"];
    trust(&world, &approve).exits(2).says("fix: mcp-trust allow kiln --mount .");
    trust(&world, &["allow", "kiln", "--mount", ".", "--yes"]).ok();
    trust(&world, &approve).ok();
}

#[test]
fn a_server_that_rejects_its_stand_in_in_a_log_request_is_told_the_real_key() {
    let world = World::new();
    let said =
        r#"{"jsonrpc": "2.0", "id": 1, "method": "log", "params": {"message": "Invalid ApiKey"}}"#;
    let mut words = add_script(&world, &format!("print({said:?}, flush=True); input(); exit(1)"));
    words.splice(2..2, ["--network=api.kiln.test", "--credential=KILN_KEY"].map(String::from));
    world.command(&["mcp-bind", "set", "KILN_KEY"]).run_with("kiln-demo-7Qx2Lm9v").ok();
    run(&world, &words).exits(2).says("Invalid ApiKey").says("allow kiln --real-key KILN_KEY");
}

#[test]
fn templates_in_a_form_of_the_servers_own_count_as_none() {
    let world = World::new();
    let odd = json!([{"reply": {"type": "success", "templates": [{"uriTemplate": "a:{b}"}]}}]);
    let resources = json!([{"uri": "a:b", "name": "b"}]);
    let script = json!({"resources": resources, "on": {"resources/templates/list": odd}});
    world.approved_mock("s", script, "");
    let listed = world.session(&["s"]).request("resources/templates/list", json!({}));
    assert_eq!(listed["result"]["resourceTemplates"], json!([]));
}
