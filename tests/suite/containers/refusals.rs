//! What is refused before any container starts. A fake engine stands in where no real one would
//! misbehave.

use crate::support::{Ran, Run, World, assert_has};

fn image() -> String {
    format!("registry.test/tide@sha256:{}", "a".repeat(64))
}

fn world_with(engine: &str, script: &str) -> World {
    let world = World::new();
    world.write_script(world.root.join("bin").join(engine), script);
    world.set_config(&format!(
        "[[server]]\nname = \"tide\"\nimage = {:?}\nengine = {engine:?}",
        image()
    ));
    world
}

fn run(world: &World, words: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = world.command(words);
    command
        .env("PATH", world.root.join("bin"))
        .env_remove("DOCKER_HOST")
        .env_remove("CONTAINER_HOST");
    command.envs(variables.iter().copied()).run()
}

#[test]
fn a_tag_and_a_tag_beside_a_digest_are_refused() {
    let world = world_with("podman", "exit 1");
    world.edit_config("tide@", "tide:1@");
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("has a tag beside its digest");
    world.edit_config(&format!("@sha256:{}", "a".repeat(64)), "");
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("has no digest");
}

#[test]
fn an_engine_that_answers_with_another_digest_is_refused() {
    let world =
        world_with("podman", r#"[ "$1" = image ] && echo '[{"RepoDigests": ["tide@sha256:b"]}]'"#);
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("has another digest");
}

#[test]
fn a_missing_engine_is_named() {
    let world = world_with("podman", "");
    world.edit_config("\"podman\"", "\"docker\"");
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("docker: it is not installed");
}

#[test]
fn an_engine_on_another_machine_or_in_a_virtual_one_is_refused() {
    let inspected = format!(r#"[{{"RepoDigests": ["{}"]}}]"#, image());
    let script = format!(
        "case $1 in image) echo '{inspected}';; info) echo 6.1.0-linuxkit;; *) exit 1;; esac"
    );
    let world = world_with("docker", &script);
    let start = |variables| run(&world, &["mcp-run", "tide"], variables).exits(125);
    start(&[("DOCKER_HOST", "ssh://build.test")]).says("on another machine, over ssh");
    start(&[("DOCKER_HOST", "unix:///home/a/.docker/desktop/docker.sock")])
        .says("in a virtual machine");
    start(&[]).says("kernel 6.1.0-linuxkit");

    // The folder is the SHA-256 of the context's name.
    let context =
        ".docker/contexts/meta/b71199ebd070b36beab7317920c2c2f1d777df8d05e5527d8458fda57cb17a7a";
    world.write(world.home.join(".docker/config.json"), r#"{"currentContext": "remote"}"#);
    world.write(
        world.home.join(context).join("meta.json"),
        r#"{"Endpoints": {"docker": {"Host": "tcp://a.test"}}}"#,
    );
    start(&[]).says("on another machine, over tcp");
}

#[test]
fn the_printed_argv_has_every_flag_and_labels_only_on_request() {
    let world = world_with("podman", "exit 1");
    world.write("docs/page", "");
    world.add_config("mounts = [\"docs\"]\nnetwork = [\"api.tides.test\"]");
    let argv = || run(&world, &["mcp-run", "--print", "tide"], &[]).ok().json()["argv"].to_string();
    #[rustfmt::skip]
    let flags = [
        "--rm", "-i", "--pull=never", "--log-driver=none", "--read-only", "--cap-drop=ALL",
        "--security-opt=no-new-privileges", "--network=none", "--http-proxy=false",
        "--memory=1073741824", "--pids-limit=256", "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
    ];
    let plain = argv();
    flags.iter().for_each(|flag| assert_has(&plain, &format!("{flag:?}")));
    assert!(!plain.contains(",z"));
    world.add_config("relabel = true");
    assert_has(&argv(), "/workspace/docs:ro,z");
}

mod as_user {
    use super::*;

    #[test]
    fn docker_is_taken_for_rootless_only_if_its_socket_is_in_a_folder_of_the_persons() {
        if crate::support::is_root() {
            return;
        }
        let world = world_with("docker", "exit 1");
        let argv = |socket: &std::path::Path| {
            let address = format!("unix://{}", socket.display());
            run(&world, &["mcp-run", "--print", "tide"], &[("DOCKER_HOST", &address)]).ok().stdout
        };
        assert_has(&argv(&world.write("docker.sock", "")), "--user=0:0");
        let in_roots_folder = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        assert_has(&argv(in_roots_folder.path()), &format!("--user={}:", nix::unistd::geteuid()));
    }
}
