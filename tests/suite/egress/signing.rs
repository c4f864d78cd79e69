//! Signing AWS requests anew, and telling the person when a stand-in cannot work.

use serde_json::{Value, json};

use super::lab::{self, TIDES};
use super::site::Site;
use crate::support::{Run, World, assert_has, assert_lacks, example_path, need_program};

const SECRET: &str = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
const KEYS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7EXAMPLE"),
    ("AWS_SECRET_ACCESS_KEY", SECRET),
    ("AWS_SESSION_TOKEN", "FQoGZXIvYXdzEBYaDHqa0AP1/session+token=="),
];

/// A server that runs `script` when the file `go` is in the workspace, as `add` sets it up.
fn world_with(keys: &[(&str, &str)], flags: &[&str], script: &str) -> World {
    let world = World::new();
    let server = example_path("example-server");
    std::fs::create_dir(world.root.join("code")).unwrap();
    std::fs::copy(server, world.root.join("code/server")).unwrap();
    world.write(
        world.root.join("code/main"),
        format!("[ -e \"$1/go\" ] || exec \"${{0%/*}}/server\"\n{script}"),
    );
    let mut add = world.command(&["mcp-trust", "add", "s", "--yes", "--accept-hints", "--mount=."]);
    for (name, value) in keys {
        world.command(&["mcp-bind", "set", name]).run_with(*value).ok();
        add.arg(format!("--credential={name}"));
    }
    add.arg("--path").arg(world.root.join("code")).args(["--command", "/bin/sh main"]);
    add.args(flags).args(["--", "${workspace}"]).run().ok();
    world.write(world.workspace.join("go"), "");
    world
}

#[test]
#[ignore = "needs scripts/test"]
fn the_host_gets_the_signature_that_the_real_keys_give() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let script = r#"
ask() { curl -sS --aws-sigv4 aws:amz:us-east-1:sts -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    ${WHEN:+-H "X-Amz-Date: $WHEN"} -H "X-Amz-Security-Token: $AWS_SESSION_TOKEN" "$@"; }
ask 'https://api.tides.test/a?b=1'
ask -d Action=GetCallerIdentity https://api.tides.test/
"#;
    let site = Site::mirror((TIDES, 443));
    let world = world_with(&KEYS, &["--network=api.tides.test"], script);
    let ran = world.run(&["mcp-run", "s"]).ok();
    let requests = site.requests();
    assert_eq!(requests.len(), 2);
    for (index, proxied) in requests.iter().enumerate() {
        // curl signs the same requests itself, with the real keys and the same time.
        let mut direct = world.program("sh");
        direct.args(["-ec", script]).envs(KEYS).env("CURL_CA_BUNDLE", lab::file("ca.pem"));
        direct.env("WHEN", proxied.header("x-amz-date").unwrap()).run().ok();
        let real = &site.requests()[2 + 2 * index + index];
        for header in ["authorization", "x-amz-security-token"] {
            assert_eq!(real.header(header), proxied.header(header));
        }
        assert_eq!(real.body, proxied.body);
        assert_lacks(
            &ran.stdout,
            real.header("authorization").unwrap().rsplit('=').next().unwrap(),
        );
    }
    KEYS.iter().for_each(|(_, value)| assert_lacks(&ran.stdout, value));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_key_in_a_body_ends_in_a_command_that_makes_it_work() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let script = "curl -sS -d \"$KEY\" https://api.tides.test/";
    let world = world_with(&[("KEY", SECRET)], &["--network=api.tides.test"], script);
    world.run(&["mcp-run", "s"]).ok().says("`mcp-trust allow s --real-key KEY`");
    assert_lacks(&site.last_request().text(), SECRET);
    world.run(&["mcp-trust", "allow", "s", "--real-key", "KEY", "--yes"]).ok();
    world.run(&["mcp-run", "s"]).ok();
    assert_has(&site.last_request().text(), SECRET);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_password_a_signing_secret_and_a_url_get_no_stand_in() {
    let keys = [
        ("PGPASSWORD", SECRET),
        ("SLACK_SIGNING_SECRET", SECRET),
        ("DATABASE", "postgres://bob:longpassword@db.test"),
        ("API_KEY", SECRET),
    ];
    let world = world_with(&keys, &["--network=api.tides.test"], "");
    let spec = world.run(&["mcp-trust", "show", "s"]).json();
    let uses = spec["entry"]["credentials"].as_array().unwrap().iter();
    let stand_ins: Value = uses.map(|used| used["stand_in"] == true).collect();
    assert_eq!(stand_ins, json!([false, false, false, true]));
}

#[test]
fn aws_stand_ins_are_also_a_profile_and_are_the_same_at_each_start() {
    let script = "cat \"$AWS_SHARED_CREDENTIALS_FILE\"; echo $AWS_SECRET_ACCESS_KEY";
    let start = |world: &World| world.run(&["mcp-run", "s"]).ok().stdout;
    let [world, other] = [(); 2].map(|()| world_with(&KEYS, &["--network=api.tides.test"], script));
    let first = start(&world);
    let secret = first.lines().last().unwrap();
    assert!(first.starts_with("[default]\naws_access_key_id = AKIA"), "{first}");
    assert!(first.contains(&format!("aws_secret_access_key = {secret}\naws_session_token = ")));
    KEYS.iter().for_each(|(_, value)| assert_lacks(&first, value));
    assert_eq!(start(&world), first);
    assert_lacks(&start(&other), secret);

    world.write(world.data.join("stand-ins/seed"), "");
    assert_lacks(&start(&world), secret);
    world.run(&["mcp-trust", "allow", "s", "--yes", "--real-key", "AWS_SESSION_TOKEN"]).ok();
    assert_lacks(&start(&world), "[default]");
}
