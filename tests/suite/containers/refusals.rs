//! What is refused before any container starts. A fake engine stands in where no real one would
//! misbehave.

use serde_json::json;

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
        .env_remove("CONTAINER_HOST")
        .env_remove("MCP_CONFINE_ENGINE_VM");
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
fn a_base_image_that_a_policy_forbids_is_not_pulled() {
    let mut world = world_with("podman", "echo \"$@\" >>\"$0.calls\"; exit 1");
    let program = world.write_script("code/serve", "");
    world.edit_config("image = ", &format!("command = [{program:?}]\nbase_image = "));
    world.edit_config("engine = ", "runtime = ");
    let calls = world.write(world.root.join("bin/podman.calls"), "");
    world.set_policy("sources = ['path:*']");
    run(&world, &["mcp-trust", "pull", "tide"], &[]).says("forbids the source image:");
    assert_eq!(world.read(&calls), "");
    world.set_policy("sources = ['path:*', 'image:*']");
    run(&world, &["mcp-trust", "pull", "tide"], &[]);
    assert_has(&world.read(&calls), "registry.test/tide");
}

#[test]
fn a_missing_engine_is_named() {
    let world = world_with("podman", "");
    world.edit_config("\"podman\"", "\"docker\"");
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("docker: it is not installed");
}

#[test]
fn an_engine_on_another_machine_or_in_an_unknown_virtual_one_is_refused() {
    let inspected = format!(r#"[{{"RepoDigests": ["{}"]}}]"#, image());
    let script = format!(
        "case $1 in image) echo '{inspected}';; info) echo 6.1.0-linuxkit;; *) exit 1;; esac"
    );
    let world = world_with("docker", &script);
    let start = |variables| run(&world, &["mcp-run", "tide"], variables).exits(125);
    start(&[("DOCKER_HOST", "ssh://build.test")]).says("on another machine, over ssh");
    start(&[]).says("kernel 6.1.0-linuxkit").says("set MCP_CONFINE_ENGINE_VM=1");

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

/// An engine that has the image, for this architecture, and follows `script` otherwise.
fn world_with_image(engine: &str, architecture: &str, script: &str) -> World {
    let inspected = json!([{"RepoDigests": [image()], "Architecture": architecture}]);
    world_with(engine, &format!("case $1 in image) echo '{inspected}';; {script} esac"))
}

const OWN_ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const IN_VM: &[(&str, &str)] = &[("MCP_CONFINE_ENGINE_VM", "1")];

#[test]
fn an_engine_in_a_virtual_machine_is_known_by_its_address() {
    for (engine, variable, address, is_in_vm) in [
        ("docker", "DOCKER_HOST", "unix:///home/a/.docker/desktop/docker.sock", true),
        ("docker", "DOCKER_HOST", "unix:///home/a/.colima/default/docker.sock", true),
        ("docker", "DOCKER_HOST", "unix:///home/a/docker.sock", false),
        ("podman", "CONTAINER_HOST", "ssh://core@127.0.0.1:40123/run/podman/podman.sock", true),
    ] {
        let world = world_with(engine, "exit 1");
        let argv = run(&world, &["mcp-run", "--print", "tide"], &[(variable, address)]).ok().stdout;
        assert_eq!((argv.contains("--stdio"), argv.contains("/control")), (is_in_vm, !is_in_vm));
        assert_has(&argv, "--network=none");
    }
}

#[test]
fn a_virtual_machine_needs_an_init_for_the_images_architecture() {
    let other =
        if OWN_ARCHITECTURE == "amd64" { ("arm64", "aarch64") } else { ("amd64", "x86_64") };
    let start =
        |of| run(&world_with_image("docker", of, ""), &["mcp-run", "tide"], IN_VM).exits(125);
    start(other.0).says(&format!("/mcp-init-linux-{};", other.1));
    start("riscv64").says("its image is for `riscv64`");
}

#[test]
fn what_an_engine_prints_in_place_of_the_channel_is_refused() {
    let world =
        world_with_image("docker", OWN_ARCHITECTURE, "run) echo Welcome aboard; read -r _;;");
    let ran = run(&world, &["mcp-run", "tide"], IN_VM).exits(125).says("is not mcp-init's channel");
    assert_eq!(ran.stdout, "");
}

#[test]
fn docker_desktops_refusal_of_a_mount_names_the_folder() {
    let complaint = r"Mounts denied: \nThe path $HOME/project/docs is not shared from the host.\nYou can configure shared paths.\nSee https://docs.test for more info.\n";
    let script = format!("run) printf \"{complaint}\" >&2; exit 125;;");
    let world = world_with_image("docker", OWN_ARCHITECTURE, &script);
    let docs = world.write("docs/page", "").with_file_name("");
    world.add_config("mounts = [\"docs\"]");
    let named = format!("does not share {};", docs.components().as_path().display());
    run(&world, &["mcp-run", "tide"], IN_VM).exits(125).says(&named);
}

#[test]
fn docker_from_snap_is_named() {
    let script = "info) echo 6.8.0 /var/snap/docker/common/var-lib-docker;; *) exit 1;;";
    let world = world_with_image("docker", OWN_ARCHITECTURE, script);
    run(&world, &["mcp-run", "tide"], &[]).exits(125).says("it is Docker from snap");
}

#[test]
fn a_tag_is_pinned_with_its_registry_and_by_the_digest_that_every_architecture_has() {
    let [own, index] = ["1", "2"].map(|digit| format!("@sha256:{}", digit.repeat(64)));
    // Podman lists both digests in order, and pulls no short name. Docker drops the registry.
    let podman = [&own, &index].map(|digest| format!("docker.io/library/tide{digest}"));
    for (engine, digests, pulls) in [
        ("podman", json!(podman), "docker.io/library/tide*"),
        ("docker", json!([format!("tide{index}")]), "*"),
    ] {
        let script = format!(
            "case \"$*\" in 'image inspect '*) echo '{}';; 'pull -- '{pulls}) ;; \
             'manifest inspect '*{index}) echo '{{\"manifests\": [{{}}]}}';; \
             *) echo \"$*\" >>~/asked; exit 1;; esac",
            json!([{"RepoDigests": digests}])
        );
        let world = world_with(engine, &script);
        world.set_config(&format!("[mcp]\nengine = {engine:?}"));
        run(&world, &["mcp-trust", "add", "tide", "--image", "tide:1", "--yes"], &[]);
        let started = format!("docker.io/library/tide{index} --control");
        assert_has(&world.read(world.home.join("asked")), &started);
    }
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
