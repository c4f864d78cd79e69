//! Client configs as people save them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::*;
use crate::support::{Run, assert_has};

#[test]
fn a_mark_comments_and_trailing_commas_are_read() {
    let world = World::new();
    let text = "\u{feff}{\r\n// work only\r\n\"servers\":{\"n\":{\"url\":\"https://notes.test//mcp\",},},}";
    import(&world, &world.write("client.json", text), &[]).ok();
    assert_eq!(entry(&world, "n")["url"], "https://notes.test//mcp");
}

#[test]
fn an_empty_file_has_no_servers() {
    let world = World::new();
    for (name, text) in [("a.json", ""), ("b.json", " // none yet\n"), ("c.toml", "")] {
        let file = world.write(name, text);
        assert_eq!(import(&world, &file, &["--wrap"]).ok().json()["servers"], json!([]));
        assert_eq!(world.read(&file), text);
    }
}

#[test]
fn a_file_that_does_not_parse_is_never_written() {
    let world = World::new();
    let good = json!({"mcpServers": {"a": example(&[])}}).to_string();
    wrap(&world, &world.write("good.json", &good), &["a"]).ok();
    for (name, text, cause) in [
        ("a.json", format!("{good}\n  }}"), "a.json: line 2, column 3"),
        ("b.json", good.replace(",\"", " \""), "b.json: line 1, column"),
        ("c.json", "[]".to_owned(), "one JSON object"),
        ("d.json", r#"{"mcpServers": [{}]}"#.to_owned(), "`mcpServers` must map"),
        ("e.json", "[".repeat(100_000), "line 1"),
        ("f.toml", "[mcp_servers.a]\nkey = tide-demo-7Qx2\n".to_owned(), "f.toml: line 2, column"),
    ] {
        let file = world.write(name, &text);
        let ran = import(&world, &file, &["--wrap"]).exits(2).says(cause);
        crate::support::assert_lacks(&ran.stderr, "tide-demo");
        unwrap(&world, &file).exits(2).says(cause);
        assert_eq!(world.read(&file), text);
    }
}

#[test]
fn a_rewrite_keeps_comments_layout_and_other_keys() {
    let (world, program) = (World::new(), example_path("example-server"));
    let around = |entry: &str| {
        format!(
            "{{\n\t// work only\n\t\"size\": 1.0e3,\n\t\"servers\": {{\n\t\t\"a\": {{\n{entry}\
             \t\t\t\"timeout\": 5 /* slow */\n\t\t}},\n\t}},\n}}\n"
        )
    };
    let old = format!(
        "\t\t\t\"command\": {program:?}, // built here\n\
         \t\t\t\"args\": [\n\t\t\t\t\"-v\", // loud\n\t\t\t],\n\t\t\t\"env\": {{}},\n"
    );
    let new = format!(
        "\t\t\t\"command\": {:?},\n\t\t\t\"args\": [\"a\"], // built here\n\t\t\t// loud\n",
        crate::support::command_path("mcp-session")
    );
    let file = world.write("client.json", around(&old));
    let backup = wrap(&world, &file, &["a"]).ok().json()["backup"].take();
    assert_eq!(world.read(&file), around(&new));
    assert_eq!(world.read(backup.as_str().unwrap()), around(&old));
}

#[test]
fn every_encoding_and_line_ending_is_kept_and_restored_byte_for_byte() {
    let world = World::new();
    let json = format!("// été\n{:#}", json!({"mcpServers": {"a": example(&[])}}));
    let toml = format!("# été\n[mcp_servers.a]\ncommand = {:?}\n", example_path("example-server"));
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    import(&world, &world.write("first.json", &json), &[]).ok();
    world.approve("a");
    for (name, text) in [("a.json", &json), ("a.TOML", &toml)] {
        import(&world, &world.write(name, text), &["--wrap"]).ok();
        let wrapped = world.read(name);
        unwrap(&world, Path::new(name)).ok();
        for encode in encodings {
            let file = world.write(name, encode(text));
            import(&world, &file, &["--wrap"]).ok();
            assert_eq!(fs::read(&file).unwrap(), encode(&wrapped));
            unwrap(&world, &file).ok();
            assert_eq!(fs::read(&file).unwrap(), encode(text));
        }
    }
}

#[test]
fn a_linked_file_stays_a_link_with_its_mode() {
    let world = World::new();
    let (real, link) = (file_with(&world, json!({"a": example(&[])})), world.home.join("link"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    wrap(&world, &link, &["a"]).ok();
    assert!(link.is_symlink());
    assert_has(&world.read(&real), "mcp-session");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    unwrap(&world, &real).ok();
}

#[test]
fn the_first_import_is_remembered_when_the_home_is_behind_a_link() {
    let world = World::new();
    fs::remove_file(&world.config).unwrap();
    let (link, file) = (world.root.join("link"), file_with(&world, json!({"a": example(&[])})));
    symlink(&world.home, &link).unwrap();
    for _ in 0..2 {
        let mut import = trust_command(&world, &["import", file.to_str().unwrap()]);
        assert_eq!(row(&import.env("HOME", &link).run().ok(), "a")["server"], "a");
    }
}

#[test]
fn half_an_emoji_elsewhere_in_the_file_is_read_and_kept() {
    let world = World::new();
    let history = r#""history": ["cut \ud83d", "\udE00 \ud83d\ud83d\ude00", "\\ud83d"]"#;
    let text = format!("{{{history}, \"mcpServers\": {}}}", json!({"a": example(&[])}));
    let file = world.write("client.json", text);
    wrap(&world, &file, &["a"]).ok();
    assert_has(&world.read(&file), history);
}

#[test]
fn an_ordinary_env_file_gives_its_values() {
    let (world, mut local) = (World::new(), example(&[]));
    local["envFile"] = json!(".env");
    let file = file_with(&world, json!({"a": local}));
    world.write(".env", "A=1\nB=\"open\n");
    assert_refused(&import(&world, &file, &[]).exits(1), "a", ".env: line 2 is not NAME=VALUE");

    let text = "# OLD=\"cut\nBASE=boats\nNAME=${BASE}-dev\nexport TITLE = High tide # c\n\
        app.log-level=calm\nLINES=\"a\nb\"\nPRICE='$5 # each'\nPATTERN=\\d+\nEMPTY=\n";
    world.write(".env", text);
    import(&world, &file, &[]).ok().prints("BASE was filled into NAME");
    let values = json!({
        "BASE": "boats", "NAME": "boats-dev", "TITLE": "High tide", "app.log-level": "calm",
        "LINES": "a\nb", "PRICE": "$5 # each", "PATTERN": "\\d+", "EMPTY": "",
    });
    assert_eq!(entry(&world, "a")["env"], values);
    world.approve("a");
    world.run(&["mcp-run", "a", "--exec", "env"]).ok().prints("app.log-level=calm");
}
