//! `with`, `constraints`, `python` and `build` for PyPI packages.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::registry::{Registry, add, python_server, trust};
use super::{answer_of, colleague_of, locked_code};
use crate::support::{Run, World, assert_has, need_program};

/// A build backend that zips one module, and tries to leave a mark on the host.
const BACKEND: &str = r#"import zipfile
def build_wheel(folder, *_):
    try: open(MARK, "w")
    except OSError: pass
    with zipfile.ZipFile(folder + "/clay-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("clay.py", "KIND = %r" % __import__("trowel").KIND)
        info = "clay-1.0.dist-info/"
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\nName: clay\nVersion: 1.0\nRequires-Dist: glaze\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(info + "RECORD", "")
    return "clay-1.0-py3-none-any.whl"
"#;

pub fn publish_source(registry: &Registry, world: &World, comment: &str) {
    let mark = format!("{:?}", world.home.join("ran-on-the-host"));
    world.write("clay-1.0/backend.py", BACKEND.replace("MARK", &mark) + comment);
    let project =
        "[build-system]\nrequires = ['trowel']\nbuild-backend = 'backend'\nbackend-path = ['.']";
    world.write("clay-1.0/pyproject.toml", project);
    Command::new("tar").args(["czf", "a", "clay-1.0"]).current_dir(&world.workspace).run().ok();
    registry.publish_file("clay", "clay-1.0.tar.gz", fs::read(world.workspace.join("a")).unwrap());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_source_distribution_is_built_in_a_sandbox_and_pinned_by_its_hash() {
    if !need_program("uv") {
        return;
    }
    let (world, registry, tampered) = (World::new(), Registry::start(), Registry::start());
    let server = python_server("(__import__('clay').KIND, __import__('glaze').KIND)");
    for (registry, comment) in [(&registry, ""), (&tampered, "# other")] {
        registry.publish_wheel("kiln", "py3-none-any", &["clay"], &[("kiln.py", &server)]);
        registry.publish_wheel("glaze", "py3-none-any", &[], &[("glaze.py", "KIND = 'blue'")]);
        registry.publish_wheel("trowel", "py3-none-any", &[], &[("trowel.py", "KIND = 'built'")]);
        publish_source(registry, &world, comment);
    }
    registry.use_in(&world);
    add(&world, "kiln", "pypi:kiln").exits(2).says("clay has none").says("again with --build");
    trust(&world, &["add", "kiln", "--package", "pypi:kiln", "--build", "-y", "--read", "*"]).ok();
    assert_eq!(answer_of(&world, "kiln"), "('built', 'blue')");
    assert!(!world.home.join("ran-on-the-host").exists());

    let other = colleague_of(&world);
    tampered.use_in(&other);
    trust(&other, &["pull"]).exits(2).says("does not have the hash that the lock pins");
}

#[test]
#[ignore = "needs scripts/test"]
fn uvs_options_are_imported_and_a_change_to_them_resolves_again() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    let server = python_server("__import__('clay').KIND");
    registry.publish_wheel("kiln", "py3-none-any", &[], &[("kiln.py", &server)]);
    registry.publish_wheel("clay", "py3-none-any", &[], &[("clay.py", "KIND = 'red'")]);
    let limits = world.write("limits.txt", "# why\r\nclay<2\r\n");
    world.write("kiln.env", "HEAT=high\n");
    let options = ["--with", "clay>=1,<3,kiln", "--python", "python3", "--env-file", "kiln.env"];
    let args = [&["run"], &options[..], &["kiln"]].concat();
    let entry = json!({"command": "uv", "args": args, "env": {"UV_CONSTRAINT": limits}});
    let client = world.write("client.json", json!({"mcpServers": {"kiln": entry}}).to_string());
    trust(&world, &["import", client.to_str().unwrap()]);
    let config = world.read(&world.config);
    for part in ["\"clay>=1,<3\"", "\"clay<2\"", "python = \"3\"", "PYTHONHASHSEED", "high"] {
        assert_has(&config, part);
    }
    trust(&world, &["approve", "kiln", "--yes", "--read", "*"]).ok();
    assert_eq!(answer_of(&world, "kiln"), "red");
    assert_eq!(locked_code(&world, "kiln")["options"]["constraints"], json!(["clay<2"]));

    trust(&world, &["set", "kiln", "--constraint", "clay<1"]).ok();
    trust(&world, &["pull"]).exits(2).says("clay<1");
    trust(&world, &["set", "kiln", "--python", "3.99"]).ok();
    trust(&world, &["pull"]).exits(2).says("uv python install 3.99");
    for (flag, value) in [("--with", "a @ file:///a"), ("--with", "a.tar.gz"), ("--python", "/a")] {
        trust(&world, &["set", "kiln", flag, value]).exits(2);
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_package_that_needs_a_newer_python_names_the_command_that_installs_it() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    let requires = ["clay; extra == 'none'\nRequires-Python: >=3.99"];
    registry.publish_wheel("kiln", "py3-none-any", &requires, &[("kiln.py", "")]);
    add(&world, "kiln", "pypi:kiln").exits(2).says("needs Python 3.99").says("uv python install");
}
