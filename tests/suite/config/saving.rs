use serde_json::json;

use crate::support::{World, assert_has};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_config_and_a_lock_saved_by_other_editors_still_pass_the_gate() {
    let world = World::new();
    world.approved_mock("a", json!({"instructions": "café"}), "");
    let (config, lock) = (world.read(&world.config), world.read(&world.lock));
    let ways: [fn(&str) -> Vec<u8>; 3] =
        [|text| format!("\u{feff}{text}").into(), |text| text.replace('\n', "\r\n").into(), utf16];
    for save in ways {
        world.write(&world.config, save(&config));
        world.write(&world.lock, save(&lock));
        world.call("a", "echo", json!({})).ok();
        world.run(&["mcp-hash", "check", "--offline"]).ok();
    }
}

#[test]
fn an_edit_keeps_comments_line_endings_and_the_mark() {
    let world = World::new();
    world.set_config("# my servers\n");
    world.add_mock("a", json!({}), "# reviewed in March");
    world.set_config(&format!("\u{feff}{}", world.read(&world.config).replace('\n', "\r\n")));
    world.approve("a");
    let edited = world.read(&world.config);
    assert!(edited.starts_with("\u{feff}# my servers\r\n"), "{edited}");
    assert_has(&edited, "# reviewed in March\r\n");
    assert_has(&edited, "echo");
    assert_eq!(edited.matches('\n').count(), edited.matches("\r\n").count());
}
