//! `mcp-trust list` and `show`.

use serde_json::{Value, json};

use super::{offered, three_tools, trust};
use crate::support::{Run, World, assert_has};

fn row(world: &World, flags: &[&str]) -> Value {
    trust(world, &[&["list"], flags].concat()).ok().json()[0].take()
}

#[test]
fn the_list_follows_a_server_through_its_states_without_starting_it() {
    let world = World::new();
    let mock = world.add_mock("tide", three_tools(), "env = { A = \"1\" }");
    assert_eq!(row(&world, &[])["state"], "unapproved");
    assert!(!mock.was_started());

    trust(&world, &["approve", "tide", "--yes", "--read", "look"]).ok();
    let ready = row(&world, &[]);
    assert_eq!([&ready["state"], &ready["reason"]], [&json!("approved"), &Value::Null]);
    assert_eq!([&ready["tools_on"], &ready["tools"]], [1, 3]);
    assert_eq!(ready["mounts"], json!(["tide-folder:write"]));
    assert_eq!(row(&world, &["--workspace", "/usr"])["state"], "elsewhere");

    mock.set_script(three_tools().to_string().replace("Pokes.", "Pokes hard."));
    assert!(offered(&world, "tide").is_empty());
    assert_eq!(row(&world, &[])["state"], "withheld");
    trust(&world, &["approve", "tide", "--yes"]).ok();
    assert_eq!(row(&world, &[])["state"], "approved");

    world.edit_config("A = \"1\"", "A = \"2\"");
    trust(&world, &["list", "--format", "text"])
        .ok()
        .prints("tide: its grants changed since approval");
}

#[test]
fn an_absent_package_and_a_host_process_stand_out() {
    let world = World::new();
    world.set_config(
        "[policy]\nallow_host_mcp = true\n[[server]]\nname = \"a\"\npackage = \"npm:a@1.0.0\"\n\
         [[server]]\nname = \"b\"\ncommand = \"sh\"\ntransport = \"host-process\"\n",
    );
    assert_eq!(row(&world, &[])["present"], false);
    let shown = trust(&world, &["list", "--format", "text"]).ok().stdout;
    assert_has(&shown, "npm:a@1.0.0 (not installed)");
    assert_has(&shown, "UNCONFINED");
}

#[test]
fn show_prints_a_line_per_server() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| drop(world.add_mock(name, three_tools(), "")));
    let specs = trust(&world, &["show", "b", "a"]).ok().json_lines();
    assert_eq!([&specs[0]["entry"]["name"], &specs[1]["entry"]["name"]], ["b", "a"]);
}

#[test]
fn a_suggested_command_names_the_config_that_it_is_about() {
    let world = World::new();
    world.add_mock("tide", three_tools(), "");
    let other = world.write(world.home.join("other/mcp.toml"), world.read(&world.config));
    let other = other.to_str().unwrap();
    let named = |verb: &str| format!("`mcp-trust {verb} tide --config {other}");
    let run = |words: &[&str]| world.run(&[words, &["--config", other]].concat());

    run(&["mcp-trust", "approve", "tide"]).exits(1).says(&named("review"));
    run(&["mcp-trust", "approve", "tide", "--yes"]).ok().says(&named("tool"));
    run(&["mcp-call", "tide", "look"]).exits(1).says(&named("tool"));
    run(&["mcp-trust", "add", "tide", "--command", "sh"]).exits(2).says(&named("remove"));
    run(&["mcp-trust", "list", "--workspace", "/usr"]).ok().prints(&named("approve"));
    let set = ["mcp-trust", "set", "tide", "--env", "app.mode=1", "--format", "text"];
    run(&set).ok().prints(&named("approve"));
    // A client may start its servers in `/`.
    let mut in_root = world.command(&["mcp-trust", "list", "--config", other]);
    in_root.current_dir("/").run().ok().prints(&named("approve"));

    let own = world.config.to_str().unwrap();
    let mut overridden = world.command(&["mcp-trust", "list", "--config", own]);
    overridden.run().ok().prints("`mcp-trust approve tide`");
    overridden.env("MCP_CONFINE_CONFIG", other).run().ok().prints(&format!("tide --config {own}`"));
}

#[test]
fn a_projects_server_does_not_take_the_link_to_the_home_of_the_users_own() {
    let world = World::new();
    world.approved_mock("tide", three_tools(), "");
    let own = world.data.join("saved/tide").canonicalize().unwrap();
    world.write("mcp.toml", world.read(&world.config));
    let review = ["review", "tide", "--yes", "--format", "text", "--project"];
    let shown = trust(&world, &review).ok().stdout;
    let link = shown.lines().find_map(|line| line.strip_prefix("  Home     ~/")).unwrap();
    assert_ne!(world.home.join(link).canonicalize().unwrap(), own);
    assert_eq!(world.data.join("saved/tide").canonicalize().unwrap(), own);
}

#[test]
fn servers_that_need_the_same_of_the_machine_share_one_trial_sandbox() {
    let world = World::new();
    let (starts, real) = (world.write("starts", ""), which::which("bwrap").unwrap());
    let script = format!(
        "case \"$1\" in --version|--help) ;; *) echo >> {starts:?};; esac\nexec {real:?} \"$@\""
    );
    let folder = world.write_script(world.root.join("counting/bwrap"), &script).with_file_name("");
    let count_after = |name: &str, keys: &str| {
        world.add_config(&format!("[[server]]\nname = '{name}'\ncommand = '/bin/sh'\n{keys}"));
        world.write(&starts, "");
        world.command(&["mcp-trust", "list"]).env("PATH", &folder).run().ok();
        world.read(&starts).len()
    };
    let for_one = count_after("a", "network = ['a.test']");
    assert_eq!(count_after("b", "network = ['b.test']"), for_one);
    assert!(count_after("c", "network = ['b.test']\ntmp = '9MiB'") > for_one);
}
