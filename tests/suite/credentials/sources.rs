//! Where values come from.

use super::{KEY, key_given_by, set, world_with_source};
use crate::support::{Run, World, assert_lacks};

fn start(world: &World) -> std::process::Command {
    world.command(&["mcp-run", "tides"])
}

#[test]
fn a_key_file_gives_the_same_value_however_it_was_saved() {
    let (world, _) = world_with_source("source = \"file:~/tide.key\"");
    let utf16 = format!("\u{feff}{KEY}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let as_text = [KEY.to_owned(), format!("{KEY}\n"), format!("\u{feff}{KEY}\r\n")];
    for content in as_text.map(String::into_bytes).into_iter().chain([utf16]) {
        world.write(world.home.join("tide.key"), content);
        assert_eq!(key_given_by(start(&world)), KEY);
    }
    world.write(world.home.join("tide.key"), format!("{KEY} \n"));
    start(&world).run().says("`tide-key` begins or ends with white space");
}

#[test]
fn the_store_a_variable_and_a_command_give_their_values() {
    let (world, _) = world_with_source("");
    set(&world, format!("{KEY}\r\n")).ok();
    assert_eq!(key_given_by(start(&world)), KEY);

    let (world, _) = world_with_source("source = \"env:MY_KEY\"");
    let mut command = start(&world);
    command.env("MY_KEY", KEY);
    assert_eq!(key_given_by(command), KEY);

    // It must neither eat the client's messages nor wait for the agent that it leaves running.
    let (world, _) = world_with_source("command = [\"./vault\", \"tide\"]");
    let vault = format!("cat; (while [ -e \"$0\" ]; do sleep 1; done) & echo \"$1{}\"", &KEY[4..]);
    world.write_script(world.config.with_file_name("vault"), &vault);
    assert_eq!(key_given_by(start(&world)), KEY);
}

#[test]
fn a_missing_or_empty_value_stops_the_start_and_is_named() {
    let failing = "command = [\"sh\", \"-c\", \"echo $LEAKED; echo $LEAKED >&2; exit 3\"]";
    for (source, cause) in [
        ("", "`mcp-bind set tide-key` stores one"),
        ("source = \"env:UNSET_KEY\"", "UNSET_KEY is not set"),
        ("source = \"env:EMPTY_KEY\"", "in EMPTY_KEY: the value is empty"),
        ("source = \"file:absent.key\"", "absent.key: no such file"),
        ("source = \"file:/dev/zero\"", "larger than the limit of 64 KiB"),
        ("command = [\"no-such-vault\"]", "`no-such-vault`: cannot be started"),
        ("command = [\"yes\"]", "printed more than the limit of 64 KiB"),
        (failing, "exited with status 3"),
    ] {
        for stand_in in ["", "stand_in = true\n"] {
            let (world, mock) = world_with_source(source);
            world.edit_config("position =", &format!("{stand_in}position ="));
            let ran = start(&world).env("EMPTY_KEY", "").env("LEAKED", KEY).run().exits(125);
            assert_lacks(&ran.says("credential `tide-key`").says(cause).stderr, KEY);
            assert!(!mock.was_started());
        }
    }
}

#[test]
fn a_damaged_or_newer_store_is_named_and_not_quoted() {
    let (world, _) = world_with_source("");
    for (content, cause) in [
        (format!("{{\"format\": \"{KEY}\"}}"), "tide-key.json is damaged"),
        (format!("{{\"format\": 2, \"value\": \"{KEY}\"}}"), "has format 2"),
    ] {
        world.write(world.data.join("secrets/tide-key.json"), content);
        assert_lacks(&start(&world).run().exits(125).says(cause).stderr, KEY);
        world.run(&["mcp-bind", "list"]).says("`tide-key` is NOT searched for").says(cause);
    }
}

#[test]
fn a_value_that_no_stand_in_can_imitate_stops_the_start() {
    let (world, _) = world_with_source("");
    world.edit_config("position =", "stand_in = true\nposition =");
    set(&world, "postgres://demo:harbour-pass@db.test/boats").ok();
    assert_lacks(&start(&world).run().exits(125).says("stand_in = false").stderr, "harbour");
}

#[test]
fn a_host_process_gets_its_key_too() {
    let (world, _) = world_with_source("");
    set(&world, KEY).ok();
    world.edit_config("network = [\"api.tides.test\"]", "transport = \"host-process\"");
    world.edit_config("mounts = [\"tides-folder:write\"]", "");
    world.add_config("[policy]\nallow_host_mcp = true");
    assert_eq!(key_given_by(start(&world)), KEY);
}
