//! `min_release_age`, as a setting and as a rule, against a registry on loopback.

use serde_json::json;

use super::assert_rule;
use crate::packages::npm::world_with_registry;
use crate::packages::python_options::publish_source;
use crate::packages::registry::{add, python_server, trust, trust_command};
use crate::support::{Run, World, need_program, rig, text_of};

const SETTING: &str = "[mcp]\nmin_release_age = '7d'";

fn answer(world: &World) -> String {
    text_of(&world.call("s", "tell", json!({})).ok().json())
}

#[test]
#[ignore = "needs scripts/test"]
fn young_npm_releases_are_held_back_in_the_whole_tree() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("rope", "1.0.0");
    registry.publish_server("1.0.0", json!({"rope": "^1"}), "require('rope')");
    registry.backdate();
    registry.publish_library("rope", "1.1.0");
    registry.publish_server("2.0.0", json!({}), "'new'");
    world.set_config(SETTING);
    let npmrc = world.home.join(".npmrc");
    world.write(&npmrc, world.read(&npmrc) + "min-release-age=0\nmin-release-age-exclude[]=rope\n");

    add(&world, "s", "npm:tide-mcp@2.0.0").exits(2).says("`min_release_age` in");
    add(&world, "s", "npm:tide-mcp").ok();
    assert_eq!(answer(&world), "rope 1.0.0");
}

#[test]
#[ignore = "needs scripts/test"]
fn young_pypi_releases_are_held_back_in_the_whole_tree() {
    let Some((world, registry)) = world_with_registry().filter(|_| need_program("uv")) else {
        return;
    };
    registry.publish_wheel("kiln", "py3-none-any", &["clay"], &[("kiln.py", &python_server("1"))]);
    registry.backdate();
    registry.publish_wheel("clay", "py3-none-any", &[], &[("clay.py", "")]);
    world.set_config(SETTING);
    add(&world, "s", "pypi:kiln").exits(2).says("`min_release_age` in").says("clay");

    let settings = world.home.join(".config/uv/uv.toml");
    let exception = "exclude-newer-package = { clay = '2999-01-01' }";
    world.write(&settings, format!("{exception}\n{}", world.read(&settings)));
    add(&world, "s", "pypi:kiln").exits(2).says("`min_release_age` in").says("clay");
    registry.backdate();
    add(&world, "s", "pypi:kiln").ok();
}

#[test]
#[ignore = "needs scripts/test"]
fn young_sources_and_young_build_tools_are_held_back() {
    let Some((mut world, registry)) = world_with_registry().filter(|_| need_program("uv")) else {
        return;
    };
    let server = python_server("__import__('clay').KIND");
    registry.publish_wheel("kiln", "py3-none-any", &["clay"], &[("kiln.py", &server)]);
    registry.publish_wheel("glaze", "py3-none-any", &[], &[("glaze.py", "")]);
    registry.publish_wheel("trowel", "py3-none-any", &[], &[("trowel.py", "KIND = 'old'")]);
    registry.backdate();
    publish_source(&registry, &world, "");
    let add = ["add", "s", "--package", "pypi:kiln", "--build", "-y", "--read", "*"];
    world.set_config(SETTING);
    trust(&world, &add).exits(2).says("`min_release_age` in").says("clay");

    world.set_config("");
    trust(&world, &add).ok();
    let other = World::new();
    registry.use_in(&other);
    world.set_policy("min_release_age = '7d'");
    trust(&world, &["pull"]).exits(2).says("its tree did not pass");

    registry.backdate();
    registry.publish_file("clay", "clay-2.0.tar.gz", b"never opened".to_vec());
    registry.publish_release(
        ("trowel", "2.0"),
        "py3-none-any",
        &[],
        &[("trowel.py", "KIND = 'new'")],
    );
    other.set_config(SETTING);
    // Only a recent uv gives a release's age before its lack of a wheel.
    let uv = which::which("uv").unwrap_or(rig("bin/uv"));
    let script = format!("[ \"$1\" = --version ] && echo uv dev || exec {uv:?} \"$@\"");
    let unknown = other.write_script(other.root.join("unknown/uv"), &script).with_file_name("");
    let path = format!("{}:{}", unknown.display(), std::env::var("PATH").unwrap());
    trust_command(&other, &add).env("PATH", path).run().exits(2).says("version can be read");
    trust(&other, &add).ok();
    assert_eq!(answer(&other), "old");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_rule_holds_for_a_tree_that_was_locked_without_it() {
    let Some((mut world, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({"rope": "^1"}), "require('rope')");
    registry.backdate();
    registry.publish_library("rope", "1.0.0");
    add(&world, "s", "npm:tide-mcp").ok();
    let rule = "min_release_age = '7d'";
    assert_rule(&mut world, "tell", "min_release_age", "min_release_age = '0d'", rule);

    world.set_policy(rule);
    trust(&world, &["pull"]).exits(2).says("its tree did not pass");
    registry.backdate();
    trust(&world, &["pull"]).ok();
    assert_eq!(answer(&world), "rope 1.0.0");
}
