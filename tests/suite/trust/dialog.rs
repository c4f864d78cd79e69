//! Approving on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::{add_words, files_of, offered, three_tools};
use crate::support::{World, assert_has, eventually};

pub struct Terminal {
    child: Child,
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn run(world: &World, words: &[impl AsRef<str>]) -> Self {
        Self::start(world.command(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>()))
    }

    pub fn start(mut command: Command) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let end = || Stdio::from(pty.slave.try_clone().unwrap());
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keys, screen) = (File::from(pty.master), Arc::new(Mutex::new(Vec::new())));
        let (mut reader, shown) = (keys.try_clone().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, keys, screen }
    }

    /// Gives the screen up to `text`, and clears that much.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let find = || memchr::memmem::find(&self.screen.lock().unwrap(), text.as_bytes());
        eventually(text, || find().is_some());
        let end = find().unwrap() + text.len();
        String::from_utf8(self.screen.lock().unwrap().drain(..end).collect()).unwrap()
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) -> String {
        let shown = self.wait_for(question);
        writeln!(self.keys, "{answer}").unwrap();
        shown
    }

    pub fn exit_code(mut self) -> Option<i32> {
        eventually("it ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

#[test]
fn a_person_reads_chooses_and_approves() {
    let world = World::new();
    let mut terminal = Terminal::run(&world, &add_words(&world, "tide", &[]));
    assert_has(&terminal.answer("[h/r/e/k/d/q]", "d sink"), "Network  none");
    assert_has(&terminal.answer("[h/r/e/k/d/q]", "e"), "destructiveHint");
    for choice in ["r", "", "w"] {
        terminal.answer("Enter keeps", choice);
    }
    terminal.answer("Approve tide?", "y");
    terminal.wait_for("Approved tide, with 2 of 3 tools on");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(offered(&world, "tide"), ["look", "sink"]);
}

#[test]
fn anything_but_yes_adds_nothing() {
    let world = World::new();
    let mut terminal = Terminal::run(&world, &add_words(&world, "tide", &["--accept-hints"]));
    terminal.answer("Approve tide?", "");
    assert_eq!(terminal.exit_code(), Some(1));
    assert_eq!(files_of(&world), Default::default());
}

#[test]
fn grants_from_the_config_are_shown_before_the_server_gets_them() {
    let world = World::new();
    let mock = world.add_mock("tide", three_tools(), "");
    let mut terminal = Terminal::run(&world, &["mcp-trust", "review", "tide"]);
    assert_has(&terminal.answer("Start it with these grants", "n"), "reads and WRITES");
    assert_eq!(terminal.exit_code(), Some(1));
    assert!(!mock.was_started());
}

#[test]
fn a_manifest_that_changes_while_the_person_reads_is_not_approved() {
    let world = World::new();
    let mock = world.add_mock("tide", three_tools(), "");
    let mut terminal = Terminal::run(&world, &["mcp-trust", "approve", "tide"]);
    terminal.answer("Start it with these grants", "y");
    terminal.wait_for("[h/r/e/k/d/q]");
    mock.set_script(three_tools().to_string().replace("Pokes.", "Pokes hard."));
    terminal.answer("", "h");
    terminal.answer("Approve tide?", "y");
    terminal.wait_for("not the one that was reviewed");
    assert_eq!(terminal.exit_code(), Some(1));
    assert!(!world.lock.exists());
}

#[test]
fn changed_code_is_shown_before_it_gets_the_approved_grants() {
    let world = World::new();
    let mock = world.add_mock("tide", three_tools(), "path = \"~/code\"");
    world.write(world.home.join("code/helper"), "old");
    world.approve("tide");
    world.write(world.home.join("code/helper"), "new");
    mock.forget();
    let mut terminal = Terminal::run(&world, &["mcp-trust", "review", "tide"]);
    assert_has(&terminal.answer("Start it with these grants", "n"), "helper was changed");
    assert_eq!(terminal.exit_code(), Some(1));
    assert!(!mock.was_started());
}
