//! npm packages, from a registry on loopback.

use serde_json::json;

use super::registry::{Registry, add, node_server, trust, trust_command};
use super::{answer_of, call_with_bare_path, colleague_of, installs, locked_code};
use crate::support::{Run, World, assert_has, assert_lacks, need_program};

pub fn world_with_registry() -> Option<(World, Registry)> {
    need_program("npm").then(|| {
        let (world, registry) = (World::new(), Registry::start());
        registry.use_in(&world);
        (world, registry)
    })
}

#[test]
#[ignore = "needs scripts/test"]
fn the_whole_tree_is_locked_and_runs_with_the_registry_gone() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("rope", "1.0.0");
    registry.publish_library("rope", "2.0.0");
    registry.publish_npm(json!({"name": "for-macs", "version": "1.0.0", "os": ["darwin"]}), &[]);
    let anchor = json!({"name": "anchor", "version": "1.0.0", "dependencies": {"rope": "^1"},
        "optionalDependencies": {"for-macs": "1"}});
    registry.publish_npm(anchor, &[("index.js", "module.exports = require('rope')")]);
    let dependencies = json!({"anchor": "1", "rope": "2", "line": "npm:rope@1"});
    registry.publish_server("1.2.0", dependencies, "['anchor', 'rope', 'line'].map(require)");

    add(&world, "tide", "npm:tide-mcp").ok().says("installing 4 packages for Node");
    assert_has(&world.read(&world.config), "package = \"npm:tide-mcp@1.2.0\"");
    let tree = &locked_code(&world, "tide")["tree"];
    assert_eq!(tree["node_modules/anchor/node_modules/rope"]["version"], "1.0.0");
    assert_eq!(tree["node_modules/for-macs"]["os"], json!(["darwin"]));
    assert_has(tree["node_modules/for-macs"]["integrity"].as_str().unwrap(), "sha512-");
    assert_lacks(&world.read(&world.lock), "127.0.0.1");
    assert_lacks(&world.read(&world.lock), world.root.to_str().unwrap());
    assert!(!installs(&world)[0].join("node_modules/for-macs").exists());

    registry.empty();
    assert_eq!(answer_of(&world, "tide"), "rope 1.0.0,rope 2.0.0,rope 1.0.0");
}

#[test]
#[ignore = "needs scripts/test"]
fn install_scripts_run_only_with_build_and_then_in_a_sandbox() {
    let Some((world, registry)) = world_with_registry() else { return };
    let on_host = world.home.join("ran-on-the-host");
    let script = format!("touch {}; echo built > made", on_host.display());
    let about = json!({"name": "tide-mcp", "version": "1.0.0", "bin": "cli.js",
        "scripts": {"postinstall": script}});
    let server = node_server("require('fs').existsSync(__dirname + '/made')");
    registry.publish_npm(about, &[("cli.js", &server)]);
    let settings = world.home.join(".npmrc");
    world.write(&settings, world.read(&settings) + "ignore-scripts=false\n");

    add(&world, "plain", "npm:tide-mcp@1.0.0")
        .ok()
        .prints("install scripts of tide-mcp were not run");
    assert_eq!(answer_of(&world, "plain"), "false");
    trust(
        &world,
        &["add", "built", "--package", "npm:tide-mcp@1.0.0", "--build", "-y", "--read", "*"],
    )
    .ok();
    assert_eq!(answer_of(&world, "built"), "true");
    assert!(!on_host.exists());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_dependency_from_outside_the_registry_is_refused() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("rope", "1.0.0");
    let address = &registry.address;
    for (version, source) in [
        ("1.0.0", format!("git+http://{address}/rope.git")),
        ("2.0.0", format!("http://{address}/rope/-/rope-1.0.0.tgz")),
    ] {
        registry.publish_server(version, json!({"rope": source}), "1");
        add(&world, "tide", &format!("npm:tide-mcp@{version}")).exits(2).says("cannot resolve");
    }
    assert_eq!(world.read(&world.config), "");
    assert!(installs(&world).is_empty());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_changed_installed_file_is_drift_until_it_is_pulled_again() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({}), "'ebb'");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    assert_eq!(answer_of(&world, "tide"), "ebb");

    let file = installs(&world)[0].join("node_modules/tide-mcp/cli.js");
    let modified = file.metadata().unwrap().modified().unwrap();
    world.write(&file, node_server("'bad'"));
    std::fs::File::open(&file).unwrap().set_modified(modified).unwrap();
    let refused = call_with_bare_path(&world, "tide").says("tide-mcp/cli.js was changed");
    assert_ne!(refused.code, Some(0));
    world.run(&["mcp-hash", "check", "--offline"]).exits(1);

    trust(&world, &["pull"]).ok();
    assert_eq!(answer_of(&world, "tide"), "ebb");
}

#[test]
#[ignore = "needs scripts/test"]
fn pull_installs_what_the_lock_holds_and_nothing_else() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("rope", "1.0.0");
    registry.publish_server("1.0.0", json!({"rope": "^1"}), "require('rope')");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    registry.publish_library("rope", "1.1.0");

    let other = colleague_of(&world);
    registry.use_in(&other);
    call_with_bare_path(&other, "tide").says("mcp-trust pull tide");
    assert!(installs(&other).is_empty(), "a session installs nothing");
    assert_eq!(trust(&other, &["pull"]).ok().json()["locked"], true);
    other.run(&["mcp-hash", "check"]).ok();
    assert_eq!(answer_of(&other, "tide"), "rope 1.0.0");
    assert_eq!(other.read(&other.lock), world.read(&world.lock));

    registry
        .publish_npm(json!({"name": "rope", "version": "1.0.0"}), &[("index.js", "// swapped")]);
    let third = colleague_of(&world);
    registry.use_in(&third);
    trust(&third, &["pull", "tide"]).exits(2).says("EINTEGRITY");
    assert!(installs(&third).is_empty());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_package_with_several_programs_is_told_which_and_its_variables_are_named() {
    let Some((world, registry)) = world_with_registry() else { return };
    let about =
        json!({"name": "tide-mcp", "version": "1.0.0", "bin": {"high": "a.js", "low": "b.js"}});
    let low = node_server("process.env.TIDE_DATA_DIR || process.argv.slice(2)");
    let readme = "Set TIDE_DATA_DIR. MIT_LICENSE applies.";
    registry.publish_npm(about, &[("a.js", ""), ("b.js", &low), ("README.md", readme)]);

    add(&world, "tide", "npm:tide-mcp@1.0.0").exits(2).says("are high, low; pick one with");
    let words = ["add", "tide", "--package", "npm:tide-mcp@1.0.0", "--command", "low a", "-y"];
    let added = trust(&world, &[&words[..], &["--read", "*", "--", "b"]].concat()).ok();
    assert_has(
        &added.stdout,
        "if it keeps data at TIDE_DATA_DIR, set that to a path under ${home}",
    );
    assert_lacks(&added.stdout, "MIT_LICENSE");
    assert_eq!(answer_of(&world, "tide"), "a,b");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_dependencys_programs_are_linked_unless_they_lead_out() {
    let Some((world, registry)) = world_with_registry() else { return };
    let outside = world.write(world.home.join("outside"), "");
    let bin = json!({"knot": "knot.sh", "../../escaped": "knot.sh"});
    let rope = json!({"name": "rope", "version": "1.0.0", "bin": bin});
    registry.publish_npm(rope, &[("knot.sh", "#!/bin/sh\necho bowline")]);
    registry.publish_npm(json!({"name": "line", "version": "1.0.0", "bin": outside}), &[]);
    let answer = "[require('fs').readdirSync(__dirname + '/../.bin'), \
        require('child_process').execFileSync(__dirname + '/../.bin/knot').toString().trim()]";
    registry.publish_server("1.0.0", json!({"rope": "1", "line": "1"}), answer);

    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    assert_eq!(answer_of(&world, "tide"), "knot,tide-mcp,bowline");
    assert!(installs(&world)[0].join("escaped").symlink_metadata().is_err());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_build_finds_the_headers_beside_nodes_and_a_missing_library_is_named() {
    let Some((world, registry)) = world_with_registry() else { return };
    let prefix = world.home.join("conda");
    world.write(prefix.join("include/node/node.h"), "");
    world.write(prefix.join("include/uv.h"), "Add keel-1.pc to the pkg-config search path");
    ["bin/.keep", "lib/.keep"].iter().for_each(|file| drop(world.write(prefix.join(file), "")));
    world.program("cp").arg(which::which("node").unwrap()).arg(prefix.join("bin")).run().ok();
    let about = json!({"name": "tide-mcp", "version": "1.0.0", "bin": "cli.js",
        "scripts": {"install": "cat $CPATH/uv.h; false"}});
    registry.publish_npm(about, &[("cli.js", "")]);

    let path = format!("{}:{}", prefix.join("bin").display(), std::env::var("PATH").unwrap());
    let words = ["add", "tide", "--package", "npm:tide-mcp@1.0.0", "--build", "--yes"];
    trust_command(&world, &words).env("PATH", path).run().says("`apt-file search keel-1.pc`");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_node_from_nvm_is_recorded_and_the_rest_of_the_home_stays_hidden() {
    let Some((world, registry)) = world_with_registry() else { return };
    let nvm = world.home.join(".nvm/versions/node/v22");
    let (node, settings) = (nvm.join("bin/node"), world.home.join(".npmrc"));
    ["bin/.keep", "lib/.keep"].iter().for_each(|file| drop(world.write(nvm.join(file), "")));
    world.program("cp").arg(which::which("node").unwrap()).arg(&node).run().ok();
    let answer = format!("[process.execPath, require('fs').existsSync({settings:?})]");
    registry.publish_server("1.0.0", json!({}), &answer);

    let path = format!("{}:{}", nvm.join("bin").display(), std::env::var("PATH").unwrap());
    let words = ["add", "tide", "--package", "npm:tide-mcp@1.0.0", "--yes", "--read", "*"];
    trust_command(&world, &words).env("PATH", path).run().ok().prints("v22/lib");
    assert_eq!(answer_of(&world, "tide"), format!("{},false", node.display()));

    std::fs::remove_file(&node).unwrap();
    call_with_bare_path(&world, "tide").says("which is gone; run `mcp-trust pull tide`");
    trust(&world, &["pull"]).ok();
    assert_lacks(&answer_of(&world, "tide"), ".nvm");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_pull_that_is_killed_leaves_nothing_in_the_way_of_the_next() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({}), "'ebb'");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    let other = colleague_of(&world);
    registry.use_in(&other);
    let fatal = other.write_script("bin/npm", "mkdir -p node_modules/tide-mcp; kill -KILL $PPID");
    let path = format!("{}:{}", fatal.with_file_name("").display(), std::env::var("PATH").unwrap());
    assert_eq!(trust_command(&other, &["pull"]).env("PATH", path).run().code, None);
    call_with_bare_path(&other, "tide").says("is not installed");

    trust(&other, &["pull"]).ok();
    assert_eq!(installs(&other).len(), 1);
    assert_eq!(answer_of(&other, "tide"), "ebb");
}

#[test]
#[ignore = "needs scripts/test"]
fn an_npm_or_node_that_a_server_could_have_written_is_not_run() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({}), "'ebb'");
    let writable = world.approved_mock("writer", json!({}), "").folder;
    let on_host = world.home.join("ran-on-the-host");
    for program in ["npm", "node"] {
        world.write_script(writable.join(program), &format!("touch {on_host:?}"));
    }
    let path = format!("{}:{}", writable.display(), std::env::var("PATH").unwrap());
    let words = ["add", "tide", "--package", "npm:tide-mcp@1.0.0", "--yes"];
    trust_command(&world, &words).env("PATH", path).run().ok();
    assert!(!on_host.exists());
}

#[test]
#[ignore = "needs scripts/test"]
fn bundled_dependencies_install_and_extraneous_ones_are_left_out() {
    if !need_program("npm") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    let about = json!({"name": "tide-mcp", "version": "1.0.0", "bin": "cli.js", "_hasShrinkwrap": true,
        "dependencies": {"kelp": "1.0.0"}, "bundleDependencies": ["kelp"]});
    let stray = json!({"version": "1.0.0", "extraneous": true, "integrity": "sha512-AAAA",
        "resolved": format!("http://{}/stray/-/stray-1.0.0.tgz", registry.address)});
    let shrinkwrap = json!({"lockfileVersion": 3, "packages": {"": about, "node_modules/stray": stray,
        "node_modules/kelp": {"version": "1.0.0", "inBundle": true}}});
    let files = [
        ("cli.js", &*node_server("require('kelp')")),
        ("npm-shrinkwrap.json", &shrinkwrap.to_string()),
        ("node_modules/kelp/package.json", r#"{"name": "kelp", "version": "1.0.0"}"#),
        ("node_modules/kelp/index.js", "module.exports = 'bundled'"),
    ];
    registry.publish_npm(about.clone(), &files);
    add(&world, "tide", "npm:tide-mcp").ok();
    assert_eq!(answer_of(&world, "tide"), "bundled");
    assert_lacks(&world.read(&world.lock), "stray");
}
