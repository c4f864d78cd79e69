//! Interpreters behind the shims and links of package managers, in imitated layouts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::local::{add_with_path, read_inside};
use crate::support::{World, assert_has, assert_lacks, example_path};

/// Installs the mock as `prefix/bin/node`.
fn install(world: &World, prefix: &Path) {
    world.write(prefix.join("lib/own"), "own library");
    fs::create_dir_all(prefix.join("bin")).unwrap();
    fs::copy(example_path("mock-server"), prefix.join("bin/node")).unwrap();
}

fn link(target: &Path, link: &Path) {
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(target, link).unwrap();
}

/// The mock takes its folder where Node takes a script.
fn add_node(world: &World, on_path: &Path) {
    let code = world.write("code/main.js", "").with_file_name("");
    let words = ["--path", code.to_str().unwrap(), "--command", "node", "--", "${home}"];
    add_with_path(world, on_path, &words).ok();
}

#[test]
fn homebrews_node_sees_the_other_formulae_and_none_of_their_data() {
    let world = World::new();
    let brew = world.home.join(".linuxbrew");
    install(&world, &brew.join("Cellar/node/24"));
    link(&brew.join("Cellar/node/24/bin/node"), &brew.join("bin/node"));
    world.write(brew.join("Cellar/glibc/2/lib/ld.so"), "the loader");
    link(Path::new("../Cellar/glibc/2"), &brew.join("opt/glibc"));
    link(Path::new("../opt/glibc/lib/ld.so"), &brew.join("lib/ld.so"));
    let data = world.write(brew.join("var/postgres/rows"), "private rows");
    add_node(&world, &brew.join("bin"));
    assert_has(&read_inside(&world, &brew.join("lib/ld.so")), "the loader");
    assert_lacks(&read_inside(&world, &data), "private rows");
}

#[test]
fn fnms_link_for_one_shell_is_not_what_is_recorded() {
    let world = World::new();
    let (real, shell) = (world.home.join("fnm/v24"), world.home.join("fnm_multishells/1_2"));
    install(&world, &real);
    link(&real, &shell);
    add_node(&world, &shell.join("bin"));
    fs::remove_file(shell).unwrap();
    assert_has(&read_inside(&world, &real.join("lib/own")), "own library");
}

#[test]
fn a_shim_of_any_manager_is_asked_where_the_interpreter_is() {
    for (shim, manager) in [
        ("tools/volta/bin", "volta-shim"),
        (".local/share/mise/shims", "mise"),
        (".asdf/shims", "asdf"),
        ("../snap/bin", "snap"),
    ] {
        let world = World::new();
        let store = world.home.with_file_name("snap");
        let (real, shim) = (store.join("node/12"), world.home.join(shim));
        install(&world, &real);
        let base = world.write(store.join("core22/7/lib/libc"), "base library");
        let answer = format!("echo {:?}", real.join("bin/node"));
        link(&world.write_script(world.home.join(manager), &answer), &shim.join("node"));
        add_node(&world, &shim);
        assert_has(&read_inside(&world, &base), "base library");
    }
}
