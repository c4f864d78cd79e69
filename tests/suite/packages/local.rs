//! Folders and programs that are already on the machine, often inside the home.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::registry::{node_server, python_server};
use super::{answer_of, call_with_bare_path, locked_code};
use crate::support::{
    Ran, Run, World, assert_has, assert_lacks, example_path, need, need_program, text_of,
};

pub fn add_with_path(world: &World, folder: &Path, words: &[&str]) -> Ran {
    let add = ["mcp-trust", "add", "tide", "--yes", "--read", "*", "--on-unlisted", "refuse"];
    let words = [&add, words].concat();
    world.command(&words).env("PATH", format!("{}:/usr/bin:/bin", folder.display())).run()
}

/// What the mock, run as `tide` with a bare `PATH`, gets when it opens `file`.
pub fn read_inside(world: &World, file: &Path) -> String {
    let mut call = world.command(&["mcp-call", "tide", "do"]);
    let steps = json!({"steps": [{"read": file}]}).to_string();
    text_of(&call.env("PATH", "/usr/bin:/bin").run_with(steps).ok().json())
}

#[test]
fn a_launcher_from_a_version_manager_starts_with_a_bare_path_and_the_home_stays_hidden() {
    let world = World::new();
    let toolchain = world.home.join(".ver/v22");
    let secret = world.write(world.home.join(".ver/token"), "the person's own");
    let script = world.write_script(toolchain.join("lib/cli.sh"), "");
    world.write(&script, "#!/usr/bin/env sibling\n");
    world.write_script(toolchain.join("bin/sibling"), "exec mock-server \"$HOME\"");
    Command::new("cp").arg(example_path("mock-server")).arg(toolchain.join("bin")).run().ok();
    symlink("../lib/cli.sh", toolchain.join("bin/run")).unwrap();

    add_with_path(&world, &toolchain.join("bin"), &["--command", "run"]).ok();
    assert_has(&read_inside(&world, &script), "sibling");
    assert_lacks(&read_inside(&world, &secret), "the person's own");
    assert_lacks(&world.read(&world.lock), ".ver");

    fs::rename(&toolchain, world.home.join(".ver/gone")).unwrap();
    call_with_bare_path(&world, "tide")
        .says("`run` is not on PATH (/usr/bin:/bin)")
        .says("pull tide");
}

#[test]
fn a_program_in_the_persons_own_bin_brings_nothing_else_along() {
    let world = World::new();
    let bin = world.home.join(".local/bin");
    let others = [bin.join("other"), world.home.join(".local/lib/notes")];
    others.iter().for_each(|file| drop(world.write(file, "the person's own")));
    Command::new("cp").arg(example_path("mock-server")).arg(&bin).run().ok();
    add_with_path(&world, &bin, &["--command", "mock-server", "--", "${home}"]).ok();
    others.iter().for_each(|file| assert_lacks(&read_inside(&world, file), "the person's own"));
}

#[test]
fn a_shim_is_asked_once_what_it_stands_for() {
    let world = World::new();
    let (manager, asked) = (world.home.join(".toolenv"), world.home.join("asked"));
    world.write_script(manager.join("shims/tide"), "exit 1");
    let answer = format!("echo \"$@\" >> {asked:?}; echo {:?}", example_path("mock-server"));
    world.write_script(manager.join("bin/toolenv"), &answer);
    add_with_path(&world, &manager.join("shims"), &["--command", "tide", "--", "${home}"]).ok();
    assert_has(&read_inside(&world, Path::new("/etc/passwd")), ":");
    assert_eq!(world.read(asked), "which tide\n");
}

#[test]
fn a_server_has_a_writable_home_that_lasts_and_a_writable_tmp() {
    let world = World::new();
    let script = "set -e; mkdir -p \"$HOME/.cache/kiln\" \"$HOME/.local/share/kiln\"; mktemp >&2\n\
         echo start >> \"$HOME/starts\"; exec \"$(dirname \"$0\")/mock-server\" \"$HOME\"";
    let code = world.write_script("code/start", script).with_file_name("");
    Command::new("cp").arg(example_path("mock-server")).arg(code).run().ok();
    add_with_path(&world, Path::new("/"), &["--path", "code", "--command", "./start"]).ok();
    assert_eq!(
        read_inside(&world, Path::new("starts")),
        "start\n".repeat(3),
        "twice to review, once to call"
    );
    assert!(!world.home.join(".cache/kiln").exists());
}

#[test]
fn a_slow_start_gets_the_time_that_its_entry_allows_and_the_error_names_the_phase() {
    let world = World::new();
    let script = "sleep $1; exec \"$(dirname \"$0\")/mock-server\" \"$HOME\"";
    let code = world.write_script("code/start", script).with_file_name("");
    Command::new("cp").arg(example_path("mock-server")).arg(code).run().ok();
    let add = |allowed, needed| {
        let words = ["--path", "code", "--command", "./start", "--start-timeout", allowed];
        add_with_path(&world, Path::new("/"), &[&words[..], &["--", needed]].concat())
    };
    // It would answer within the default time, so only the entry's can fail it.
    add("1", "20").exits(2).says("did not answer its greeting within 1s; `start_timeout` sets");
    add("90", "0.2").ok();
}

#[test]
#[ignore = "needs scripts/test"]
fn a_folder_is_pinned_file_by_file_less_what_is_not_code() {
    if !need_program("node") {
        return;
    }
    let world = World::new();
    world.write("code/main.js", node_server("require('./word')"));
    world.write("code/word.js", "module.exports = 'ebb'");
    let words = [
        "mcp-trust",
        "add",
        "tide",
        "--path",
        "code",
        "-y",
        "--read",
        "*",
        "--",
        "node",
        "main.js",
    ];
    world.run(&words).ok();
    assert_has(&world.read(&world.config), "path = \"~/project/code\"");
    assert_eq!(locked_code(&world, "tide")["kind"], "folder");

    world.write("code/.git/index", "moved");
    world.write("code/__pycache__/a.pyc", "compiled");
    world.write("code/word.js", "module.exports = 'ebb'");
    assert_eq!(answer_of(&world, "tide"), "ebb");

    world.write("code/word.js", "module.exports = 'bad'");
    world.write("code/new.js", "");
    call_with_bare_path(&world, "tide").says("word.js was changed").says("new.js was added");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_script_runs_on_its_virtual_environment() {
    if !need(Path::new("/usr/bin/python3").exists(), "the system's Python") {
        return;
    }
    let world = World::new();
    let venv = world.home.join("venvs/kiln");
    Command::new("/usr/bin/python3").args(["-m", "venv", "--without-pip"]).arg(&venv).run().ok();
    let script = world.write("kiln.py", python_server("sys.prefix") + "main()");
    add_with_path(&world, &venv.join("bin"), &["--", "python", script.to_str().unwrap()]).ok();
    assert_eq!(answer_of(&world, "tide"), venv.to_str().unwrap());

    world.write(&script, python_server("'changed'") + "main()");
    call_with_bare_path(&world, "tide").says("kiln.py is not the approved one");
}

#[test]
fn a_folder_that_holds_the_home_is_not_code() {
    let world = World::new();
    add_with_path(&world, Path::new("/"), &["--path", "~", "--command", "sh x"])
        .exits(2)
        .says("holds the home");
}

#[test]
fn a_folder_named_shims_does_not_get_its_program_run_on_the_host() {
    let world = World::new();
    let on_host = world.home.join("ran-on-the-host");
    for program in ["shims/node", "shims/tide", "bin/project"] {
        world.write_script(program, &format!("touch {on_host:?}"));
    }
    for program in ["shims/node", "shims/tide"] {
        add_with_path(&world, Path::new("/"), &["--command", program]).exits(2);
    }
    assert!(!on_host.exists());
}

#[test]
fn a_link_in_a_toolchain_does_not_bring_the_home_along() {
    let world = World::new();
    let (tool, _) = (world.home.join("downloads/tool"), world.write("notes", "the person's own"));
    fs::create_dir_all(tool.join("bin")).unwrap();
    symlink("../..", tool.join("lib")).unwrap();
    Command::new("cp").arg(example_path("mock-server")).arg(tool.join("bin")).run().ok();
    add_with_path(&world, &tool.join("bin"), &["--command", "mock-server", "--", "${home}"]).ok();
    assert_lacks(&read_inside(&world, &tool.join("lib/project/notes")), "the person's own");
}

#[test]
fn a_script_that_could_not_be_pinned_is_refused() {
    let world = World::new();
    world.write("code/start.sh", "");
    for script in ["code/start.sh", "${workspace}/code/start.sh"] {
        add_with_path(&world, Path::new("/"), &["--mount", "code", "--", "sh", "-e", script])
            .exits(2)
            .says("cannot be pinned");
    }
}
