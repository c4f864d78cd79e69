//! The pages of the checkout say what the commands do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use super::pages;
use super::transcript::{self, Shown};
use crate::support::{Run, World, command_path, example_path, need_program, need_rig, rig};

#[test]
fn pages_and_completions_are_current() {
    Command::new(example_path("manual")).arg("--check").run().ok();
}

#[test]
fn every_command_has_a_page_with_examples_and_exit_codes() {
    for source in pages::files_in("bin", &[".rs"]) {
        let name = format!("{}.1", source.file_stem().unwrap().display());
        let page = pages::files_in("man", &[&name]).pop().expect(&name);
        let page = std::fs::read_to_string(page).unwrap();
        assert!(page.contains(".SH EXAMPLES") && page.contains(".SH EXIT STATUS"), "{name}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn pages_are_well_formed_and_bash_completes() {
    if !need_program("mandoc") {
        return;
    }
    let mut lint = Command::new("mandoc");
    let faults =
        lint.args(["-Tlint", "-Wwarning"]).args(pages::files_in("man", &[".1", ".5", ".7"]));
    // A date would make the pages differ from day to day.
    let faults = faults.run().stdout;
    assert!(faults.lines().all(|line| line.contains("missing date")), "{faults}");

    let complete = "source \"$0\"; COMP_WORDS=(mcp-trust import --wr); COMP_CWORD=2; \
        $(complete -p mcp-trust | sed 's/.*-F //; s/ .*//') mcp-trust --wr import; echo $COMPREPLY";
    let script = pages::files_in("man/completions", &["mcp-trust.bash"]);
    Command::new("bash").args(["-c", complete]).args(script).run().ok().prints("--wrap");
}

/// These install packages from npm. They run as one user, so that each is installed once.
const WITH_REAL_SERVERS: [&str; 3] =
    ["docs/guides/getting-started.md", "docs/guides/moving-a-client.md", "README.md"];

/// A guide shows all that a command prints, and a reference page only the lines that it is about.
fn faults_of(world: &World, path: &Path, blocks: &[pages::Block]) -> String {
    let is_guide = path.ends_with("README.md") || path.parent().unwrap().ends_with("guides");
    let shown = if is_guide { Shown::Whole } else { Shown::SomeLines };
    let fault = transcript::run(world, blocks, shown);
    fault.map(|fault| format!("{}: {fault}\n", path.display())).unwrap_or_default()
}

#[test]
#[ignore = "needs scripts/test"]
fn the_examples_do_what_their_pages_say() {
    if !(need_program("jq") && need_program("node")) {
        return;
    }
    let mut pages = pages::all();
    pages.retain(|(path, blocks)| {
        blocks.iter().any(|block| block.is_run)
            && !WITH_REAL_SERVERS.iter().any(|it| path.ends_with(it))
    });
    assert!(pages.len() > 10);
    let run = |share: &[(PathBuf, Vec<pages::Block>)]| -> String {
        share.iter().map(|(path, blocks)| faults_of(&World::new(), path, blocks)).collect()
    };
    let (first, second) = pages.split_at(pages.len() / 2);
    let faults = thread::scope(|scope| {
        let other = scope.spawn(|| run(first));
        run(second) + &other.join().unwrap()
    });
    assert!(faults.is_empty(), "{faults}");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_guides_work_with_real_servers() {
    if !need_program("npm") {
        return;
    }
    let (world, pages) = (World::new(), pages::all());
    let faults = WITH_REAL_SERVERS.map(|name| {
        let (path, blocks) = pages.iter().find(|(path, _)| path.ends_with(name)).expect(name);
        world.set_config("");
        std::fs::remove_file(&world.lock).ok();
        faults_of(&world, path, blocks)
    });
    assert!(faults.concat().is_empty(), "{}", faults.concat());
}

/// The recipes name real servers, so nothing may be fetched: `PATH` has no package manager, and a
/// policy forbids every source. Each command must get as far as one of those.
#[test]
fn every_recipe_is_accepted_up_to_its_install() {
    const STOPS: [&str; 4] = ["in the policy", "no server is named", "on PATH", "Chromium"];
    let mut world = World::new();
    world.set_policy("sources = []");
    world.write("docs/a.md", "");
    world.write(world.home.join("src/tides/index.js"), "");
    let (_, blocks) = pages::all().into_iter().find(|it| it.0.ends_with("recipes.md")).unwrap();
    let blocks = blocks.iter().filter(|block| block.language == "sh");
    let text: String = blocks.map(|block| block.text.replace("\\\n", " ")).collect();
    let commands: Vec<_> = text.lines().filter(|line| !line.starts_with("scripts/")).collect();
    for command in &commands {
        // `mcp-audit --follow` ends when its output has no reader.
        let mut shell = world.program("/bin/sh");
        shell.args(["-c", &format!("{{ {command}\n}} | :")]).env("PATH", command_path(""));
        let said = shell.run().stderr;
        let last = said.lines().last().unwrap_or_default();
        assert!(said.is_empty() || STOPS.iter().any(|it| last.contains(it)), "{command}\n{said}");
    }
    assert!(commands.len() > 10);
}

#[test]
fn every_flag_in_an_example_exists() {
    let (mut helps, mut checked) = (HashMap::new(), 0);
    for (path, blocks) in pages::all() {
        let lines: String = blocks.iter().map(|block| block.text.replace("\\\n", " ")).collect();
        for command in lines.split(['\n', '|', ';', '&', '`', '#']) {
            let words = command.split_whitespace().map(|word| word.trim_matches(['[', ']', ',']));
            let is_ours = |word: &str| word.starts_with("mcp-") && command_path(word).is_file();
            let mut words = words.skip_while(|word| !is_ours(word));
            let Some(program) = words.next() else { continue };
            let words: Vec<_> = words.take_while(|it| *it != "--" && !is_ours(it)).collect();
            let asked =
                words.first().filter(|word| !word.starts_with('-')).map(|it| it.to_string());
            let help = helps.entry((program.to_owned(), asked.clone())).or_insert_with(|| {
                Command::new(command_path(program)).args(asked).arg("--help").run().stdout
            });
            let own = words.split_inclusive(|word| *word == "--exec").next().unwrap_or_default();
            for flag in own.iter().filter(|word| word.starts_with("--")) {
                let flag = flag.split('=').next().unwrap();
                let mut known = help.split(|c: char| !c.is_alphanumeric() && c != '-');
                assert!(known.any(|it| it == flag), "{}: {flag} in `{command}`", path.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 50);
}

#[test]
#[ignore = "needs scripts/test"]
fn the_schema_accepts_the_configs_of_the_docs_and_refuses_slips() {
    if !need_rig("checkers") {
        return;
    }
    let world = World::new();
    let check = |configs: Vec<String>| {
        let mut checker = Command::new(rig("checkers/bin/check-jsonschema"));
        checker.arg("--schemafile").args(pages::files_in("man", &["mcp.schema.json"]));
        let files =
            configs.iter().enumerate().map(|(at, it)| world.write(format!("{at}.toml"), it));
        checker.args(files).run()
    };
    let blocks = pages::all().into_iter().flat_map(|(_, blocks)| blocks);
    let mut configs: Vec<_> = blocks.filter(|it| it.language == "toml").map(|it| it.text).collect();
    configs.retain(|config| config.contains("[[server]]") && !config.contains('…'));
    assert!(!configs.is_empty());
    check(configs).ok();
    let slips = "[[server]]\nname = 'a'\nmount = []\nimage = 'a:latest'\nstart = 'soon'\n";
    check(vec![slips.to_owned()]).exits(1).prints("'mount'").prints("a:latest").prints("'soon'");
}
