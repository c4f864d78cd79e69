//! Redaction and the key scan over a large body of ordinary text: the sources of our dependencies.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::refusal;
use crate::support::{World, example_path, is_error, need_rig, rig, text_of};

/// Files that must pass unchanged go this many at a time, since a call costs more than a file.
const AT_ONCE: usize = 400;

fn text_files(folder: &Path, files: &mut Vec<(PathBuf, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let is_prose_or_code =
            ["rs", "md", "toml"].iter().any(|kind| path.extension().is_some_and(|e| e == *kind));
        if path.is_dir() {
            text_files(&path, files);
        } else if is_prose_or_code && let Ok(text) = fs::read_to_string(&path) {
            // Larger files are generated tables, which take long and are no ordinary text.
            files.extend((text.len() < 200_000).then_some((path, text)));
        }
    }
}

/// The kinds of hit that really are keys: examples and test vectors of the TLS crates.
fn is_really_a_key(file: &Path, original: &str, class: &str) -> bool {
    let in_tls_crate = ["rustls", "rcgen", "pem", "ring", "ureq"]
        .iter()
        .any(|name| file.to_string_lossy().contains(name));
    class == "private-key" && in_tls_crate && original.contains("PRIVATE KEY-----")
}

fn is_stripped(c: char) -> bool {
    matches!(c, '\u{1b}' | '\u{90}'..='\u{9d}' | '\u{e0000}'..='\u{e007f}')
}

fn may_be_changed(text: &str) -> bool {
    // The first bytes of the stripped characters.
    let mut suspects = memchr::memchr3_iter(0x1b, 0xc2, 0xf3, text.as_bytes());
    suspects.any(|at| text[at..].starts_with(is_stripped))
        || memchr::memmem::find(text.as_bytes(), b"PRIVATE KEY-----").is_some()
}

mod as_root {
    use super::*;

    #[test]
    #[ignore = "needs scripts/test"]
    fn nothing_is_changed_or_refused_but_what_is_key_shaped() {
        if !need_rig("dependency-sources") {
            return;
        }
        let mut files = Vec::new();
        for folder in fs::read_to_string(rig("dependency-sources")).unwrap().lines() {
            text_files(Path::new(folder), &mut files);
        }
        let world = World::new();
        world.write("texts/next", "");
        world.set_config(&format!(
            "[[server]]\nname = \"s\"\ncommand = [{:?}]\nmounts = [\"texts\"]",
            example_path("example-server")
        ));
        world.approve("s");
        let mut client = world.session(&["s"]);

        let (suspects, plain): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, text)| may_be_changed(text));
        for batch in plain.chunks(AT_ONCE) {
            let texts: Vec<&str> = batch.iter().map(|(_, text)| text.as_str()).collect();
            let path = world.write("texts/next", texts.join("\n"));
            let read = text_of(&client.call("read_text_file", json!({"path": path})));
            let mut rest = read.as_str();
            for (file, text) in batch {
                assert!(rest.starts_with(text), "{} was changed", file.display());
                rest = rest.get(text.len() + 1..).unwrap_or_default();
            }
            let sent = client.call("echo", json!({"unused": texts}));
            assert!(!is_error(&sent), "{sent}");
        }

        let (mut hits, mut stripped) = (BTreeMap::new(), Vec::new());
        for (file, text) in suspects {
            let path = world.write("texts/next", text);
            let read = text_of(&client.call("read_text_file", json!({"path": path})));
            let classes: Vec<_> = read
                .split("[redacted:")
                .skip(1)
                .filter_map(|rest| rest.split(']').next())
                .collect();
            let sent = client.call("echo", json!({"unused": text}));
            assert_eq!(refusal(&sent) == "key", !classes.is_empty(), "{}", file.display());
            for class in &classes {
                assert!(is_really_a_key(file, text, class), "{class} in {}", file.display());
                *hits.entry(file.display().to_string()).or_insert(0) += 1;
            }
            if classes.is_empty() && read != *text {
                assert!(text.contains(is_stripped), "{}", file.display());
                stripped.push(file);
            }
        }
        let bytes: usize = files.iter().map(|(_, text)| text.len()).sum();
        assert!(bytes > 10 << 20);
        println!(
            "{} files, {bytes} bytes; keys: {hits:#?}; held escapes or tags: {stripped:#?}",
            files.len()
        );
    }
}
