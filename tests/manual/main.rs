//! Writes the pages and shell completions in `man/`. With `--check` it only names those that are
//! out of date.
//!
//! A command's page is its clap definition and `man/prose/COMMAND.md`. The pages on files are
//! made from `docs/`, so that each fact has one source.

mod options;
mod roff;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

macro_rules! commands {
    ($($module:ident $file:literal)+) => {
        $(#[allow(dead_code)] #[path = $file] mod $module;)+

        fn commands() -> Vec<Command> {
            vec![$($module::Cli::command()),+]
        }
    };
}

commands! {
    audit "../../bin/mcp-audit.rs"
    bind "../../bin/mcp-bind.rs"
    call "../../bin/mcp-call.rs"
    confirm "../../bin/mcp-confirm.rs"
    egress "../../bin/mcp-egress.rs"
    guard "../../bin/mcp-guard.rs"
    hash "../../bin/mcp-hash.rs"
    http "../../bin/mcp-http.rs"
    init "../../bin/mcp-init.rs"
    prove "../../bin/mcp-prove.rs"
    run "../../bin/mcp-run.rs"
    session "../../bin/mcp-session.rs"
    sweep "../../bin/mcp-sweep.rs"
    trust "../../bin/mcp-trust.rs"
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn main() -> Result<ExitCode> {
    let only_checks = env::args().any(|word| word == "--check");
    let mut exit = ExitCode::SUCCESS;
    for (name, content) in generate()? {
        let path = Path::new(ROOT).join("man").join(&name);
        if fs::read_to_string(&path).is_ok_and(|old| old == content) {
            continue;
        }
        if only_checks {
            eprintln!("man/{name} is out of date; run `cargo run --example manual`");
            exit = ExitCode::FAILURE;
        } else {
            fs::create_dir_all(path.parent().context("no folder")?)?;
            fs::write(&path, content)?;
        }
    }
    Ok(exit)
}

/// Each file's content, by its name inside `man/`.
fn generate() -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for mut command in commands() {
        let name = command.get_name().to_owned();
        files.insert(format!("{name}.1"), command_page(command.clone())?);
        for (shell, file) in [
            (Shell::Bash, format!("{name}.bash")),
            (Shell::Fish, format!("{name}.fish")),
            (Shell::Zsh, format!("_{name}")),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, &name, &mut script);
            // For bash, clap_complete takes the hyphen in a command's own name for a subcommand in
            // one of two places, and then completes nothing after a real one.
            let script = String::from_utf8(script)?.replace("mcp__subcmd__", "mcp__");
            files.insert(format!("completions/{file}"), script);
        }
    }

    let formats = read("docs/formats.md")?;
    let lock = formats.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'));
    let lock = lock.into_iter().find(|(heading, _)| heading.contains("lock"));
    let (_, lock) = lock.context("docs/formats.md has no section on the lock")?;
    let see_also = "\n\n## See also\n\nmcp-confine(7), mcp-trust(1), mcp-hash(1)\n";
    for (name, section, about, text) in [
        ("mcp.toml", 5, "the config of mcp-confine", read("docs/config.md")? + see_also),
        ("mcp.lock", 5, "what was approved for each MCP server", lock.to_owned() + see_also),
        ("mcp-confine", 7, "use MCP servers you cannot trust", read("man/prose/mcp-confine.md")?),
    ] {
        let page = roff::title(name, section, about) + ".SH DESCRIPTION\n" + &roff::of(&text);
        files.insert(format!("{name}.{section}"), roff::tidy(&page));
    }
    Ok(files)
}

/// The options go between the prose's opening paragraphs and its first heading.
fn command_page(mut command: Command) -> Result<String> {
    command = command.disable_help_subcommand(true).term_width(0);
    command.build();
    let prose = read(&format!("man/prose/{}.md", command.get_name()))?;
    let (opening, sections) = prose.split_at(prose.find("\n## ").context("prose has no heading")?);
    let about = command.get_about().context("a command has no help text")?.to_string();
    let page = [
        roff::title(command.get_name(), 1, &about),
        options::synopsis(&command),
        format!(".SH DESCRIPTION\n{}{}", options::details(&command), roff::of(opening)),
        options::sections(&command),
        roff::of(sections),
    ];
    Ok(roff::tidy(&page.concat()))
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(Path::new(ROOT).join(path)).context(path.to_owned())
}
