//! Keys in arguments and URLs: the config has a reference, and no process outside shows the value.

use serde_json::{Value, json};

use super::lab::{self, TIDES};
use super::site::Site;
use crate::support::{
    Run, World, assert_has, assert_lacks, example_path, need_program, need_rig, rig,
};

const KEY: &str = "tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5";
const PASSWORD: &str = "p@ss/w:rd 7%";
const ENCODED: &str = "p%40ss%2Fw%3Ard%207%25";

/// Runs `main` with a real password in an argument and in a variable.
fn run_with_password(command: &[&str], main: &str) -> crate::support::Ran {
    let world = World::new();
    let code = world.root.join("code");
    world.write(code.join("main"), main);
    world.set_config(&format!(
        "[[server]]\nname = \"db\"\npath = {code:?}\ncommand = {command:?}\n\
         args = [\"postgresql://bob:${{credential:db}}@localhost/x\"]\n\
         env = {{ PLAIN = \"${{credential:db}}\" }}\nnetwork = [\"localhost:5432\"]\n\
         credential = \"db\"\n[[credential]]\nname = \"db\"\n"
    ));
    world.command(&["mcp-bind", "set", "db"]).run_with(PASSWORD).ok();
    world.run(&["mcp-bind", "grant", "db", "localhost"]).ok();
    world.run(&["mcp-run", "db"]).ok()
}

fn hides_the_password(program: &str, main: &str) {
    let seen: Value =
        serde_json::from_str(&run_with_password(&[program, "main"], main).stdout).unwrap();
    assert_eq!(seen[0], format!("postgresql://bob:{ENCODED}@localhost/x"));
    assert_eq!(seen[1], PASSWORD);
    assert_has(seen[2].as_str().unwrap(), "bob:${credential:db}@");
}

#[test]
#[ignore = "needs scripts/test"]
fn node_and_python_get_a_password_that_the_kernels_arguments_lack() {
    if need_rig("node20/env/bin/node") && need_program("/usr/bin/python3") {
        hides_the_password(
            rig("node20/env/bin/node").to_str().unwrap(),
            "const kernel = require('fs').readFileSync('/proc/self/cmdline', 'utf8');
             console.log(JSON.stringify([process.argv[2], process.env.PLAIN, kernel]))",
        );
        hides_the_password(
            "/usr/bin/python3",
            "import json, os, sys\nassert __name__ == '__main__'\n\
             print(json.dumps([sys.argv[1], os.environ['PLAIN'], open('/proc/self/cmdline').read()]))",
        );
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn another_program_gets_the_password_and_the_person_is_told() {
    run_with_password(&["/bin/sh", "main"], "echo \"$1\"").prints(ENCODED).says("every user");
}

#[test]
#[ignore = "needs scripts/test"]
fn add_stores_keys_and_chooses_a_stand_in_where_it_can_work() {
    let world = World::new();
    let mut add = world.command(&["mcp-trust", "add", "s", "--yes", "--accept-hints"]);
    add.args(["--network", "api.tides.test,localhost:5432", "--env"]);
    add.arg(format!("DB=postgres://bob:{ENCODED}@localhost/x")).arg("--");
    let ran = add.arg(example_path("example-server")).arg(format!("--api-key={KEY}")).run().ok();
    assert_has(&ran.stderr, "`s-key-2` itself, not a stand-in");
    let config = world.read(&world.config);
    for reference in ["--api-key=${credential:s-key}", "bob:${credential:s-key-2}@"] {
        assert_has(&config, reference);
    }
    let spec = world.run(&["mcp-trust", "show", "s"]).ok();
    for secret in [KEY, ENCODED] {
        assert_lacks(&format!("{config}{}{}{}", spec.stdout, ran.stdout, ran.stderr), secret);
    }
    let expected = json!([
        {"name": "s-key", "position": "inline", "stand_in": true},
        {"name": "s-key-2", "position": "inline"},
    ]);
    assert_eq!(spec.json()["entry"]["credentials"], expected);
}

#[test]
#[ignore = "needs scripts/test"]
fn an_imported_argument_has_a_stand_in_that_follows_the_key_into_its_header() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let (world, site) = (World::new(), Site::mirror((TIDES, 443)));
    let script = "k=${1#*=}; curl -sS -H \"X-Api-Key: $k\" -H \"Idempotency-Key: $k\" \
                  -H \"X-Amz-Meta-Api-Key: $k\" \"https://api.tides.test/?api_key=$k&key=$k\"";
    let main = world.write_script(world.root.join("code/main"), script);
    let entry = json!({"command": main, "args": [format!("--api-key={KEY}")]});
    world.write(
        world.workspace.join("client.json"),
        json!({"mcpServers": {"s": entry}}).to_string(),
    );
    world.run(&["mcp-trust", "import", "client.json", "--network", "s=api.tides.test"]);
    assert_lacks(&world.read(&world.config), KEY);
    assert_lacks(&world.run(&["mcp-run", "s"]).ok().stdout, KEY);
    let request = site.last_request();
    assert_eq!(request.header("x-api-key"), Some(KEY));
    assert_has(request.subject(), &format!("api_key={KEY}&"));
    assert_eq!(request.text().matches(KEY).count(), 2);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_remote_url_gets_its_keys_only_in_requests() {
    if !lab::enter() {
        return;
    }
    let (world, site) = (World::new(), Site::mirror((TIDES, 443)));
    let token = "sk_live_4Qx81LmZ0aB7cD2eF9gH3iJ6";
    let url = format!("https://api.tides.test/{token}/mcp?a=1&api_key=4Qx81LmZ0aB7%2FcD2%2B");
    let mut add = world.command(&["mcp-trust", "add", "s", "--yes", "--url", &url]);
    // The site is no MCP server, so only the request matters.
    let ran = add.env("SSL_CERT_FILE", lab::file("ca.pem")).run();
    assert_eq!(format!("https://api.tides.test{}", site.requests()[0].subject()), url);
    assert_lacks(&(ran.stdout + &ran.stderr + &world.read(&world.config)), token);
}
