//! Each rule of a policy, through a session, through `mcp-run --spec` and through the gate.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{assert_rule, run_spec};
use crate::remote::server::stateless;
use crate::remote::site::Site;
use crate::support::{Client, Run, World, assert_has, example_path};

fn world_with(keys: &str) -> World {
    let world = World::new();
    world.approved_mock("s", json!({}), keys);
    world
}

fn unconfined_world() -> World {
    let world = World::new();
    let folder = world.write("mock/script.json", "{}");
    world.set_config(&format!(
        "[policy]\nallow_host_mcp = true\n[[server]]\nname = 's'\ntransport = 'host-process'\n\
         command = [{:?}, {:?}]",
        example_path("mock-server"),
        folder.parent().unwrap()
    ));
    world.approve("s");
    world
}

/// The rule that the gate finds broken under this policy, or an empty text.
fn broken_rule(world: &World, policy: &str) -> String {
    let file = world.write(world.root.join("gate.toml"), policy);
    let ran = world.run(&["mcp-hash", "check", "--offline", "--policy", file.to_str().unwrap()]);
    ran.json()["servers"][0]["violations"][0]["rule"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_host_process_is_forbidden_by_its_rule_and_by_each_that_it_would_escape() {
    let world = &mut unconfined_world();
    assert_rule(world, "echo", "allow_host_mcp", "allow_host_mcp = true", "allow_host_mcp = false");
    for (policy, rule) in [
        ("hosts = []", "hosts"),
        ("allow_public = false", "allow_public"),
        ("never_mount = ['/srv']", "never_mount"),
    ] {
        assert_eq!(broken_rule(world, policy), rule);
    }
}

#[test]
fn a_guard_runs_no_command_of_its_own_against_a_policy() {
    let mut world = World::new();
    world.set_config("[policy]\nallow_host_mcp = true");
    let mock = world.approved_mock("s", json!({}), "");
    for policy in ["allow_host_mcp = false", "sources = ['path:*/mock-server']"] {
        world.set_policy(policy);
        let mut guard = world.command(&["mcp-guard", "s", "--"]);
        guard.arg(example_path("mock-server")).arg(&mock.folder);
        let mut client = Client::spawn(guard);
        assert_eq!(super::refusal(&client.call("echo", json!({}))), "withheld");
        client.wait_for_stderr("in the policy");
        assert!(!mock.was_started());
    }
}

#[test]
fn allow_public() {
    let world = &mut world_with("network = 'public'");
    assert_rule(world, "echo", "allow_public", "allow_public = true", "allow_public = false");
    assert_eq!(broken_rule(world, "allow_public = true\nhosts = ['*.tides.test']"), "hosts");
}

#[test]
fn allow_dev() {
    let mut world = World::new();
    let code = world.write("code/script.json", "{}");
    let (code, program) = (code.parent().unwrap(), example_path("mock-server"));
    world.set_config(&format!(
        "[[server]]\nname = 's'\npath = {code:?}\ndev = true\ncommand = [{program:?}]\n\
         args = ['${{workspace}}/mock']\nmounts = ['mock:write']"
    ));
    world.write("mock/script.json", "{}");
    world.approve("s");
    assert_rule(&mut world, "echo", "allow_dev", "allow_dev = true", "allow_dev = false");
}

#[test]
fn sources() {
    let world = &mut world_with("");
    let allows = "sources = ['npm:@acme/*', 'path:*/mock-server']";
    assert_rule(world, "echo", "sources", allows, "sources = ['npm:@acme/*']");
    world.run(&["mcp-run", "s", "--exec", "true"]).exits(125).says("the source path:");
}

#[test]
fn a_link_in_an_allowed_folder_does_not_make_other_code_allowed() {
    let world = World::new();
    let link = world.write("allowed/other", "").with_file_name("server");
    symlink(example_path("mock-server"), &link).unwrap();
    world.set_config(&format!("[[server]]\nname = 's'\ncommand = [{link:?}]"));
    let policy = format!("sources = ['path:{}/allowed/*']", world.workspace.display());
    assert_eq!(broken_rule(&world, &policy), "sources");
}

#[test]
fn hosts() {
    let world = &mut world_with("network = ['API.tides.test.', '*.eu.tides.test']");
    assert_rule(world, "echo", "hosts", "hosts = ['*.Tides.test']", "hosts = ['api.tides.test']");
}

#[test]
fn no_spelling_or_wildcard_reaches_past_the_hosts_of_a_policy() {
    let world = World::new();
    let policy = "hosts = ['*.eu.tides.test', 'tides.test', '203.0.113.10', 'db.test:5432-5433']";
    for (network, rule) in [
        ("'A.EU.tides.test.', '*.x.eu.tides.test', '0xcb.0.113.10', 'db.test:5433'", ""),
        ("'*.tides.test'", "hosts"),
        ("'eu.tides.test'", "hosts"),
        ("'xeu.tides.test'", "hosts"),
        ("'tides.test.evil.test'", "hosts"),
        ("'tides.test:8443'", "hosts"),
        ("'db.test:5432-5434'", "hosts"),
        ("'203.0.113.11'", "hosts"),
        ("'tides.test', 'public'", "hosts"),
        ("'PUBLIC.'", "hosts"),
    ] {
        let entry = "[[server]]\nname = 's'\npackage = 'npm:tide-mcp@1.0.0'";
        world.set_config(&format!("{entry}\nnetwork = [{network}]"));
        assert_eq!(broken_rule(&world, policy), rule, "{network}");
    }
}

#[test]
fn never_mount() {
    let world = &mut world_with("");
    let inside = "never_mount = ['~/project/s-folder/payroll']";
    assert_rule(world, "echo", "never_mount", "never_mount = ['~/project/s-fold']", inside);

    symlink(world.workspace.join("s-folder"), world.home.join("alias")).unwrap();
    symlink("/srv", world.workspace.join("s-folder/link")).unwrap();
    for path in ["~/project", "~/project//s-folder/", "~/alias", "~/project/s-folder/link"] {
        assert_eq!(broken_rule(world, &format!("never_mount = ['{path}']")), "never_mount");
    }
    world.set_policy("never_mount = ['/usr/share/payroll']");
    run_spec(world).exits(125).says("/usr/share/payroll");
}

#[test]
fn never_mount_covers_the_systems_folders_at_every_step() {
    let (allows, forbids) = ("never_mount = ['/srv/payroll']", "never_mount = ['/usr/payroll']");
    assert_rule(&mut world_with(""), "echo", "never_mount", allows, forbids);
}

#[test]
fn never_mount_covers_an_interpreter_before_any_start() {
    let mut world = World::new();
    let shell = world.write_script(world.home.join("tools/bin/sh"), "");
    std::fs::copy("/bin/sh", &shell).unwrap();
    let script = world.write("code/serve.sh", "exit 0");
    world.set_config(&format!(
        "[[server]]\nname = 's'\npath = {:?}\ncommand = [{shell:?}, 'serve.sh']",
        script.parent().unwrap()
    ));
    assert_eq!(broken_rule(&world, "never_mount = ['~/toys']"), "");
    assert_eq!(broken_rule(&world, "never_mount = ['~/tools']"), "never_mount");
    world.set_policy("never_mount = ['~/tools']");
    assert_eq!(world.run(&["mcp-trust", "list"]).json()[0]["state"], "forbidden");
}

#[test]
fn a_mount_does_not_reach_a_forbidden_folder_through_a_link() {
    let mut world = World::new();
    let payroll = world.write(world.home.join("payroll/2026/march"), "");
    symlink(payroll.parent().unwrap(), world.home.join("notes")).unwrap();
    let mock = world.approved_mock("s", json!({}), "host_mounts = ['~/notes']");
    world.set_policy("never_mount = ['~/payroll']");
    run_spec(&world).exits(125).says("`never_mount`");
    assert!(!mock.was_started());
}

#[test]
fn ask() {
    let world = &mut world_with("ask = 'session'");
    assert_rule(world, "echo", "ask", "ask = 'session'", "ask = 'always'");
    let config = world.read(&world.config);
    let never = ["mcp-trust", "tool", "s", "--write", "echo", "--ask", "never", "--yes"];
    world.run(&never).exits(1).says("`ask` in the policy");
    assert_eq!(world.read(&world.config), config);
}

#[test]
fn require_stand_ins() {
    let mut world = World::new();
    world.command(&["mcp-bind", "set", "key"]).run_with("tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5").ok();
    let keys = "network = ['api.tides.test']\ncredential = 'key'\nposition = 'env:KEY'";
    world
        .add_config("[[binding]]\nclass = 'key'\nhost = 'api.tides.test'\npositions = ['env:KEY']");
    world.approved_mock("s", json!({}), keys);
    let (allows, forbids) = ("require_stand_ins = false", "require_stand_ins = true");
    assert_rule(&mut world, "echo", "require_stand_ins", allows, forbids);
    world.edit_config("position = 'env:KEY'", "position = 'env:KEY'\nstand_in = true");
    assert_eq!(broken_rule(&world, forbids), "");
}

#[test]
fn a_source_in_the_home_matches_when_the_home_is_behind_a_link() {
    let mut world = World::new();
    world.write_script(world.home.join("servers/s"), "");
    world.set_config("[[server]]\nname = 's'\ncommand = '~/servers/s'");
    symlink(&world.home, world.root.join("link")).unwrap();
    for (folder, state) in [("servers", "unapproved"), ("others", "forbidden")] {
        world.set_policy(&format!("sources = ['path:~/{folder}/*']"));
        let listed =
            world.command(&["mcp-trust", "list"]).env("HOME", world.root.join("link")).run();
        assert_eq!(listed.json()[0]["state"], state);
    }
}

#[test]
fn a_remote_server_and_its_redirects_are_held_to_the_policy() {
    let site = Site::start(|request, out| match request.path() {
        "/mcp" => out.reply(307, "Location: /other\r\n", ""),
        _ => stateless(request, out),
    });
    let mut world = World::new();
    world.set_config(&format!("[[server]]\nname = 's'\nurl = '{}'", site.mcp()));
    world.approve("s");
    world.set_policy(&format!("sources = ['{}']", site.origin()));
    let mut running = world.session(&["s"]);
    assert!(super::answers(&mut running, "echo"));

    world.set_policy(&format!("sources = ['{}']", site.mcp()));
    assert!(!super::answers(&mut running, "echo"));
    running.wait_for_stderr("/other");
    assert_has(&running.stderr(), "`sources` in the policy");
    drop(running);

    for policy in ["sources = ['npm:*']", "hosts = ['127.0.0.1:1']"] {
        world.set_policy(policy);
        site.forget();
        world.run(&["mcp-http", "s"]).exits(2).says("in the policy");
        world.run(&["mcp-http", "--url", &site.mcp()]).exits(2).says("in the policy");
        assert!(site.all().is_empty());
    }
}

#[test]
fn the_gate_names_a_violation_and_an_unconfined_server_in_every_format() {
    let mut world = unconfined_world();
    let formats = ["text", "json", "markdown", "sarif"];
    let gate =
        |world: &World, format| world.run(&["mcp-hash", "check", "--offline", "--format", format]);
    formats.into_iter().for_each(|format| _ = gate(&world, format).ok().prints("UNCONFINED"));
    let file = world.set_policy("allow_host_mcp = false");
    for format in formats {
        gate(&world, format).exits(1).prints("allow_host_mcp").prints(file.to_str().unwrap());
    }
    assert_eq!(gate(&world, "sarif").json()["runs"][0]["results"][0]["ruleId"], "forbidden");
    assert_eq!(world.run(&["mcp-trust", "list"]).ok().json()[0]["state"], "forbidden");
}
