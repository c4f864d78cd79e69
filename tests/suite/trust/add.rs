//! `mcp-trust add` and `remove`.

use std::process::Command;

use serde_json::json;

use super::{add_words, files_of, offered, trust};
use crate::support::{Client, Ran, Run, World, assert_has, assert_lacks, example_path};

fn add_command(world: &World, name: &str, flags: &[&str]) -> Command {
    world.command(&add_words(world, name, flags).iter().map(String::as_str).collect::<Vec<_>>())
}

#[track_caller]
fn add(world: &World, name: &str, flags: &[&str]) -> Ran {
    add_command(world, name, flags).run()
}

#[test]
fn one_command_gives_a_client_entry_that_works_from_anywhere() {
    let world = World::new();
    let added =
        add(&world, "tide", &["--yes", "--accept-hints", "--env", "PORT=Brest"]).ok().json();
    let config = world.read(&world.config);
    assert_has(&config, "look = { on = true, effect = \"read\" }");
    assert_has(&config, "sink = { on = true, effect = \"write\" }");
    assert_has(&config, "poke = { on = true, effect = \"undeclared\" }");
    assert_has(&config, "PORT = \"Brest\"");

    let mut command = world.program(added["client"]["command"].as_str().unwrap());
    command.args(added["client"]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    command.current_dir("/").env("PATH", "/usr/bin:/bin");
    let mut client = Client::spawn(command);
    client.initialize();
    assert_eq!(client.tool_names(), ["look", "poke", "sink"]);
}

#[test]
fn a_new_entry_gets_the_users_time_zone_unless_it_sets_one() {
    let world = World::new();
    for (name, zone, flags) in [
        ("a", "Asia/Tokyo", &[][..]),
        ("b", ":/none/zoneinfo/Europe/Oslo", &[]),
        ("c", "Asia/Seoul", &["--env", "TZ=Africa/Cairo"]),
        ("d", "UTC", &[]),
    ] {
        add_command(&world, name, &[flags, &["--yes"]].concat()).env("TZ", zone).run().ok();
    }
    let config = world.read(&world.config);
    let zones = config.split("TZ = \"").skip(1).filter_map(|rest| rest.split('"').next());
    assert_eq!(zones.collect::<Vec<_>>(), ["Asia/Tokyo", "Europe/Oslo", "Africa/Cairo"]);
}

#[test]
fn a_failed_add_changes_neither_file() {
    let world = World::new();
    world.set_config("# mine\r\n");
    add(&world, "first", &["--yes"]).ok();
    let before = files_of(&world);
    for (flags, cause) in [
        (&["--read", "lok"][..], "no tool matches `lok`; did you mean `look`?"),
        (&["--mount", "nowhere"], "nowhere"),
        (&["--mount", "../.."], "--host-mount"),
        (&["--host-mount", "~"], "home"),
        (&["--env", "PORT"], "NAME=VALUE"),
        (&["--env", "TIDE_TOKEN=tide-demo-7Qx2Lm9vB4nR8sT1"], "--credential TIDE_TOKEN"),
        (&["--network", "https://tides.test/v1"], "tides.test"),
        (&["--credential", "TIDE_KEY"], "--network"),
        (&["--build"], "`build` needs a `package`"),
    ] {
        add(&world, "tide", &[flags, &["--yes"]].concat()).exits(2).says(cause);
    }
    add(&world, "First", &["--yes"]).exits(2).says("already a server");
    trust(&world, &["add", "tide", "-y", "--", "sh", "-c", "echo no TIDE_REGION >&2"])
        .exits(2)
        .says("no TIDE_REGION");
    trust(&world, &["add", "tide", "-y", "--", "npx", "-y", "tide"])
        .exits(2)
        .says("--package npm:");
    assert_eq!(files_of(&world), before);
}

#[test]
fn an_entry_is_taken_back_when_the_lock_cannot_be_written() {
    let world = World::new();
    let mock = world.add_mock("tide", json!({"start": [{"touch": "up"}, {"wait_for": "go"}]}), "");
    let before = world.read(&world.config);
    std::thread::scope(|scope| {
        let approving = scope.spawn(|| trust(&world, &["approve", "tide", "--yes", "--read", "*"]));
        crate::support::eventually("it starts", || mock.folder.join("up").exists());
        std::fs::create_dir(&world.lock).unwrap();
        mock.release("go");
        approving.join().unwrap().exits(2).says("mcp.lock");
    });
    assert_eq!(world.read(&world.config), before);
}

#[test]
fn without_a_terminal_or_yes_the_entry_waits_for_approval() {
    let world = World::new();
    add(&world, "tide", &["--read", "look"]).exits(1).says("mcp-trust approve tide --yes");
    assert!(!world.lock.exists());
    assert!(offered(&world, "tide").is_empty());
    trust(&world, &["approve", "tide", "--yes"]).ok();
    assert_eq!(offered(&world, "tide"), ["look"]);
}

#[test]
fn a_key_is_stored_and_bound_and_a_failure_keeps_it_unbound() {
    let world = World::new();
    let flags = ["--yes", "--network", "api.tides.test", "--credential", "TIDE_KEY", "--read"];
    let key = "tide-demo-7Qx2Lm9v";
    add_command(&world, "tide", &[&flags[..], &["typo"]].concat())
        .run_with(key)
        .exits(2)
        .says("is kept");
    assert_lacks(&world.read(&world.config), "[[binding]]");
    assert_lacks(&world.read(&world.config), "[[server]]");

    let added = add(&world, "tide", &[&flags[..], &["*"]].concat()).ok();
    assert_has(&added.stdout, "goes to api.tides.test; the server holds only a stand-in");
    let (config, lock) = files_of(&world);
    assert_has(&config, "position = \"env:TIDE_KEY\"\nstand_in = true");
    assert_lacks(&[config, lock, added.stdout, added.stderr].concat(), key);
}

#[test]
fn several_adds_at_once_all_land() {
    let (world, names) = (World::new(), ["a", "b", "c", "d"]);
    let mut commands = names.map(|name| add_command(&world, name, &["--yes"]));
    std::thread::scope(|scope| {
        commands.iter_mut().for_each(|command| drop(scope.spawn(|| command.run().ok())));
    });
    let listed = trust(&world, &["list"]).ok().json();
    assert_eq!(listed.as_array().unwrap().iter().filter(|it| it["state"] == "approved").count(), 4);
}

#[test]
fn remove_leaves_the_config_as_it_was_and_the_data_until_purged() {
    let world = World::new();
    let written = "# mine\n\n[mcp]\nstart = \"lazy\" # quicker\n";
    world.set_config(written);
    let homes = world.data.join("homes/tide");
    for (flags, is_kept) in [(&[][..], true), (&["--purge"], false)] {
        add(&world, "tide", &["--yes", "--read", "*"]).ok();
        trust(&world, &[&["remove", "tide"], flags].concat()).ok();
        assert_eq!(world.read(&world.config), written);
        assert_lacks(&world.read(&world.lock), "tide");
        assert_eq!(homes.exists(), is_kept);
    }
    trust(&world, &["remove", "tide"]).exits(2).says("no server is named `tide`");
}

#[test]
fn another_server_does_not_inherit_a_removed_ones_home() {
    let world = World::new();
    add(&world, "tide", &["--yes"]).ok();
    trust(&world, &["remove", "tide"]).ok();
    let other = example_path("example-server");
    let add_other = ["add", "tide", "--yes", "--command", other.to_str().unwrap()];
    trust(&world, &add_other).exits(2).says("could read what it stored");
    trust(&world, &["remove", "tide", "--purge"]).ok();
    trust(&world, &add_other).ok();
}
