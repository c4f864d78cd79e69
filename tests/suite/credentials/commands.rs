//! `mcp-bind set`, `list`, `remove`, `grant` and `revoke`.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::{KEY, set, world_with_source};
use crate::support::{Run, World, assert_has, assert_lacks, eventually, need_program};

#[test]
fn a_value_goes_to_a_private_file_and_never_to_the_config_or_the_screen() {
    let world = World::new();
    world.set_config("# mine\r\n");
    let told = set(&world, KEY).ok().says("`mcp-bind grant tide-key HOST`").stderr;
    let mode = |path| world.data.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "secrets", "secrets/tide-key.json"].map(mode), [0o700, 0o700, 0o600]);

    let listed = world.run(&["mcp-bind", "list"]).ok();
    let credential = json!({"name": "tide-key", "class": "tide-key", "source": "store", "set": true, "servers": []});
    assert_eq!(listed.json(), json!({"credentials": [credential], "bindings": []}));
    let text =
        world.run(&["mcp-bind", "list", "--format", "text"]).prints("bound to no host").stdout;
    let config = world.read(&world.config);
    assert_has(&config, "# mine\r\n");
    assert_lacks(&[told, text, config].concat(), KEY);
}

#[test]
fn the_prompt_does_not_show_what_is_typed() {
    if !need_program("script") {
        return;
    }
    let world = World::new();
    let mut terminal = world.program("script");
    terminal.args(["-qec", "tty; mcp-bind set tide-key", "/dev/null"]);
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut screen, mut shown) = (terminal.stdout.take().unwrap(), String::new());
    while !shown.contains("(not shown): ") {
        let mut byte = [0];
        screen.read_exact(&mut byte).unwrap();
        shown.push(byte[0].into());
    }
    let mut settings = world.program("stty");
    settings.args(["-a", "-F", shown.lines().next().unwrap()]);
    eventually("echo is off", || settings.run().stdout.contains("-echo "));
    writeln!(terminal.stdin.as_ref().unwrap(), "{KEY}").unwrap();
    screen.read_to_string(&mut shown).unwrap();
    assert!(terminal.wait().unwrap().success());
    assert_lacks(&shown, KEY);
    assert_has(&world.read(world.data.join("secrets/tide-key.json")), KEY);
}

#[test]
fn a_bad_value_is_refused_and_the_old_one_kept() {
    let world = World::new();
    set(&world, KEY).ok();
    set(&world, " \n").exits(2).says("`tide-key` is left as it was: the value is empty");
    set(&world, "a\0b").exits(2).says("NUL");
    set(&world, vec![b'k'; 1 << 20]).exits(2).says("limit of 64 KiB");
    for words in [&["tide-key", "harbour-7Qx2"][..], &["tide-key=harbour-7Qx2"]] {
        let ran = world.command(&["mcp-bind", "set"]).args(words).run().exits(2);
        assert_lacks(&ran.says("never an argument").stderr, "harbour");
    }
    world.command(&["mcp-bind", "set", "../tide-key"]).run_with("x").exits(2).says("is not a name");
    assert_has(&world.read(world.data.join("secrets/tide-key.json")), KEY);

    let (world, _) = world_with_source("source = \"env:MY_KEY\"");
    set(&world, KEY).exits(2).says("`tide-key` comes from env:MY_KEY");
}

#[test]
fn writers_at_once_lose_nothing() {
    let world = World::new();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let mut command = world.command(&["mcp-bind", "set", &format!("key-{number}")]);
            scope.spawn(move || command.run_with(KEY).ok());
        }
    });
    assert_eq!(world.run(&["mcp-bind", "list"]).stdout.matches("\"set\":true").count(), 8);
}

#[test]
fn grants_merge_and_revoking_takes_only_what_is_named() {
    let (world, _) = world_with_source("");
    let bind = |line: &str| world.command(&["mcp-bind"]).args(line.split(' ')).run();
    bind("grant tide-key API.tides.test:443").ok().says("already bound");
    bind("grant tide-key api.tides.test --position argument").ok().says("mcp-trust approve tides");
    bind("grant tide-key tides.test --position bearer --method GET,POST").ok();
    assert_eq!(
        bind("list").json()["bindings"][0]["positions"],
        json!(["env:TIDE_KEY", "argument"])
    );

    bind("revoke tide-key api.tides.test --position argument").ok();
    bind("revoke tide-key api.tides.test --position argument").exits(1).says("is not bound");
    bind("list --format text").prints(
        "tide-key (from store, NO VALUE)\n  used by tides\n  bound to api.tides.test at \
         env:TIDE_KEY\n  bound to tides.test at bearer, for GET and POST\n",
    );
    bind("grant tide-kye tides.test").exits(2).says("did you mean `tide-key`?");
    bind("grant tide-key https://tides.test/v1").exits(2).says("write `tides.test`");
    bind("grant tide-key tides.test --method G3T").exits(2).says("is left as it was");
}

#[test]
fn removing_keeps_the_config_valid() {
    let (world, _) = world_with_source("");
    set(&world, KEY).ok();
    world.run(&["mcp-bind", "remove", "tide-key"]).ok().says("it is used by tides");
    assert!(!world.data.join("secrets/tide-key.json").exists());

    world.edit_config("credential = \"tide-key\"\nposition = \"env:TIDE_KEY\"", "");
    world.run(&["mcp-bind", "remove", "tide-key"]).ok();
    assert_lacks(&world.read(&world.config), "tide-key");
    world.run(&["mcp-bind", "remove", "tide-key"]).exits(1).says("no credential is named");
}

#[test]
fn the_comments_at_the_top_of_a_config_stay_there() {
    let world = World::new();
    world.set_config("# My servers\n");
    set(&world, KEY).ok();
    world.run(&["mcp-bind", "grant", "tide-key", "tides.test", "--position", "bearer"]).ok();
    assert!(world.read(&world.config).starts_with("# My servers\n\n[[credential]]\n"));
    world.run(&["mcp-bind", "remove", "tide-key"]).ok();
    assert_eq!(world.read(&world.config).trim_end(), "# My servers");
}
