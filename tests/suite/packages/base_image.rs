//! Install scripts inside a `base_image`.

use serde_json::json;

use super::npm::world_with_registry;
use super::registry::{node_server, trust_command};
use crate::sandbox::harness::Runtime;
use crate::support::{Run, World, need_rig, rig};

const NPM: &str = "node24/env/lib/node_modules/npm";

/// A `PATH` whose podman adds npm to every container. The rig's image has none, and building one
/// that has takes long.
fn path_that_adds_npm(world: &World) -> String {
    let (folder, podman) = (world.root.join("bin"), rig("bin/podman"));
    let npm = world.write_script(folder.join("start"), "exec node /usr/npm/bin/npm-cli.js \"$@\"");
    let more = format!("-v {:?}:/usr/npm:ro -v {npm:?}:/usr/bin/npm:ro", rig(NPM));
    let script =
        format!("[ $1 = run ] && shift && set -- run {more} \"$@\"; exec {podman:?} \"$@\"");
    world.write_script(folder.join("podman"), &script);
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

#[test]
#[ignore = "needs scripts/test"]
fn install_scripts_run_in_the_image_without_the_mounts() {
    let is_here = need_rig("containers/docker.sock") && need_rig(NPM);
    let Some((world, registry)) = world_with_registry().filter(|_| is_here) else { return };
    let page = world.write("docs/page", "");
    let sees = |path| format!("[ -e {path} ] && echo yes >>made || echo no >>made");
    let script = ["/usr/npm", page.to_str().unwrap()].map(sees).join("; ");
    let about = json!({"name": "tide-mcp", "version": "1.0.0", "bin": "cli.js",
        "scripts": {"postinstall": script}});
    let server = node_server("require('fs').readFileSync(__dirname + '/made')");
    registry.publish_npm(about, &[("cli.js", &server)]);

    let image = Runtime::Podman.image("node");
    let source = ["add", "tide", "--package", "npm:tide-mcp@1.0.0", "--base-image", &image];
    let rest = ["--build", "--mount", "docs", "--yes", "--read", "*"];
    let mut add = trust_command(&world, &[&source[..], &rest].concat());
    add.env("PATH", path_that_adds_npm(&world)).run().ok();
    world.call("tide", "tell", json!({})).ok().prints("yes\\nno\\n").says("confined by podman");
}
