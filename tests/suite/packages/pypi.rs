//! PyPI packages, from a registry on loopback.

use super::registry::{Registry, add, python_server, trust};
use super::{answer_of, colleague_of, installs, locked_code};
use crate::support::{Run, World, assert_has, assert_lacks, need_program};

#[test]
#[ignore = "needs scripts/test"]
fn wheels_of_every_platform_are_locked_and_none_of_their_code_runs_on_the_host() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    let on_host = world.home.join("ran-on-the-host");
    let hook = format!("import sys; sys.hooked = True; open({on_host:?}, 'w')\n");
    let server = python_server("(__import__('clay').KIND, hasattr(sys, 'hooked'))");
    let files = [("kiln.py", &*server), ("hook.pth", &hook), ("compileall.py", &hook)];
    let requires = ["clay", "glaze; sys_platform == 'win32'"];
    registry.publish_wheel("kiln", "py3-none-any", &requires, &files);
    registry.publish_wheel("clay", "py3-none-any", &[], &[("clay.py", "KIND = 'any'")]);
    registry.publish_wheel("clay", "py3-none-win_amd64", &[], &[("clay.py", "KIND = 'win'")]);
    registry.publish_wheel("glaze", "py3-none-any", &[], &[("glaze.py", "")]);

    add(&world, "kiln", "pypi:kiln").ok();
    assert_has(&world.read(&world.config), "package = \"pypi:kiln==1.0\"");
    let tree = &locked_code(&world, "kiln")["tree"];
    assert_eq!(tree[0]["hashes"].as_array().unwrap().len(), 2, "{tree}");
    assert_eq!(tree[1]["marker"], "sys_platform == 'win32'");
    assert_lacks(&world.read(&world.lock), "127.0.0.1");
    assert!(installs(&world)[0].join("__pycache__").is_dir());
    assert!(!installs(&world)[0].join("glaze.py").exists());

    let other = colleague_of(&world);
    registry.use_in(&other);
    trust(&other, &["pull"]).ok();
    registry.empty();
    other.run(&["mcp-hash", "check"]).ok();
    assert_eq!(answer_of(&other, "kiln"), "('any', False)");
    assert!(!on_host.exists());
}

#[test]
#[ignore = "needs scripts/test"]
fn certifi_gives_the_sandboxs_roots() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    let server = python_server("__import__('certifi').where()");
    registry.publish_wheel("kiln", "py3-none-any", &["certifi"], &[("kiln.py", &server)]);
    let module = ("certifi/__init__.py", "def where(): return 'its own'");
    registry.publish_wheel("certifi", "py3-none-any", &[], &[module]);
    add(&world, "kiln", "pypi:kiln").ok();
    trust(&world, &["allow", "kiln", "api.tides.test", "--yes"]).ok();
    assert_has(&answer_of(&world, "kiln"), "ca-bundle.pem");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_package_without_a_wheel_is_not_built() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.use_in(&world);
    registry.publish_file("kiln", "kiln-1.0.tar.gz", b"never opened".to_vec());
    add(&world, "kiln", "pypi:kiln==1.0")
        .exits(2)
        .says("from wheels only")
        .says("no usable wheels")
        .says("again with --build");
    assert_eq!(world.read(&world.config), "");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_persons_settings_cannot_make_uv_build_or_write_elsewhere() {
    if !need_program("uv") {
        return;
    }
    let (world, registry) = (World::new(), Registry::start());
    registry.publish_wheel("kiln", "py3-none-any", &[], &[("kiln.py", &python_server("1"))]);
    let with_setting = |world: &World, line: &str| {
        registry.use_in(world);
        let file = world.home.join(".config/uv/uv.toml");
        world.write(&file, format!("{}[pip]\n{line}\n", world.read(&file)));
    };
    with_setting(&world, "no-binary = ['kiln']");
    add(&world, "kiln", "pypi:kiln").exits(2).says("`no-binary` for kiln");

    let theirs = world.write("requirements.txt", "clay==1.0\n");
    with_setting(&world, &format!("output-file = {theirs:?}"));
    add(&world, "kiln", "pypi:kiln").ok();
    assert_eq!(world.read(&theirs), "clay==1.0\n");

    let other = colleague_of(&world);
    with_setting(&other, "no-binary = ['kiln']");
    trust(&other, &["pull"]).exits(2).says("`no-binary` for kiln");
}

#[test]
fn an_old_uv_is_refused_with_the_version_that_is_needed() {
    let world = World::new();
    for (version, is_old) in
        [("0.4.30", true), ("0.5.3", true), ("0.5.4", false), ("0.10.0", false)]
    {
        let script = format!("[ \"$1\" = --version ] && echo 'uv {version} (abc 2024-11-19)'");
        let uv = world.write_script(world.home.join("bin/uv"), &script);
        let mut add = world.command(&["mcp-trust", "add", "kiln", "--package", "pypi:kiln==1.0"]);
        let ran =
            add.env("PATH", format!("{}:/usr/bin:/bin", uv.parent().unwrap().display())).run();
        assert_ne!(ran.code, Some(0));
        assert_eq!(ran.stderr.contains("needs uv 0.5.4 or later"), is_old, "{ran:?}");
    }
}
