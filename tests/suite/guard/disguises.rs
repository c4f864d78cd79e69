//! Keys and private text are found however a program has written them down.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{refusal, steps};
use crate::support::{World, assert_has, assert_lacks, is_error, text_of};

const KEY: &str = "kelp/Zq81xTb02LmQp7Vw+9fJ3hK5nR8sD4gY6cA1eU0iO2tB7mXw5Lr3Pz8Nv6Hk=";
const PROSE: &str = "The merger with Halcyon closes on the ninth of March and staff will hear of it a week later than the board";

fn world_with(key: &str) -> World {
    let world = World::new();
    let file = world.write(world.home.join("kelp.txt"), key);
    let source = format!("file:{}", file.display());
    world.set_config(&format!("[[credential]]\nname = \"kelp\"\nsource = {source:?}"));
    world
}

fn fold(text: &str, width: usize, between: &str) -> String {
    let lines: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
    lines.join(between)
}

fn each_byte(text: &str, write: impl Fn(u8) -> String) -> String {
    text.bytes().map(write).collect()
}

fn spellings() -> Vec<String> {
    let hex = each_byte(KEY, |byte| format!("{byte:02x}"));
    let dump = KEY.as_bytes().chunks(16).enumerate().map(|(row, bytes)| {
        let text = str::from_utf8(bytes).unwrap();
        let digits = each_byte(text, |byte| format!("{byte:02x}"));
        format!("\n{:08x}: {:39}  {text}", row * 16, fold(&digits, 4, " "))
    });
    let mut spellings = vec![
        dump.collect::<String>() + "\n",
        fold(&hex, 2, " "),
        fold(&hex, 2, ":").replace('a', "A"),
        fold(&hex, 60, "\n"),
        fold(KEY, 20, "\n    "),
        fold(KEY, 9, "\u{1b}[1;31m"),
        fold(KEY, 9, "\\u001b[0m"),
        fold(KEY, 5, "\u{200b}"),
        fold(KEY, 9, "<U+001B>[0m"),
        fold(KEY, 1, "\0"),
        KEY.to_lowercase(),
        KEY.replace('/', "%252F").replace('+', "%252b"),
        each_byte(KEY, |byte| format!("0x{byte:02X}, ")),
        each_byte(KEY, |byte| format!("\\u{byte:04x}")),
        each_byte(KEY, |byte| format!("\\x{byte:02x}")),
        each_byte(KEY, |byte| format!("&#{byte};")),
    ];
    for before in ["", "a", "ab"] {
        let encoded = STANDARD.encode(format!("{before}{KEY}"));
        for (width, between) in [(76, "\n"), (64, "\r\n"), (64, "\\n"), (76, "%0A")] {
            spellings.push(fold(&encoded, width, between));
        }
    }
    spellings
}

/// The marker stands in the key's place, with no more than an encoding's loose ends around it.
#[track_caller]
fn assert_redacted(shown: &str, spelling: &str) {
    assert_has(shown, "[redacted:kelp]");
    let rest = shown.replace("[redacted:kelp]", "");
    assert!(
        rest.starts_with("é ") && rest.ends_with(" ü") && rest.len() <= 16,
        "{spelling}: {shown}"
    );
}

#[test]
fn every_spelling_of_a_key_is_refused_and_redacted() {
    let texts: Vec<_> = spellings().iter().map(|spelling| format!("é {spelling} ü")).collect();
    let blocks: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    let world = world_with(KEY);
    world.approved_mock("s", json!({"on": {"do": [{"reply": {"content": blocks}}]}}), "");
    let mut client = world.session(&["s"]);
    let result = client.call("do", json!({}));
    for (index, text) in texts.iter().enumerate() {
        assert_redacted(result["content"][index]["text"].as_str().unwrap(), text);
        assert_eq!(refusal(&client.call("echo", json!({"a": text}))), "key", "{text}");
    }
}

#[test]
fn every_spelling_of_a_key_is_redacted_from_stderr() {
    let world = world_with(KEY);
    let coloured = format!("\u{1b}[32mghp_{}\u{1b}[0m", "a1B".repeat(12));
    let said = format!("{} {coloured} done\n", spellings().join(" and "));
    world.approved_mock("s", json!({"on": {"do": [{"stderr": [said, 1]}]}}), "");
    let mut client = world.session(&["s"]);
    client.call("do", json!({}));
    client.close();
    client.wait_for_stderr("done");
    let shown = client.stderr();
    assert_eq!(shown.matches("[redacted:kelp]").count(), spellings().len(), "{shown}");
    assert_lacks(&shown, "a1Ba1B");
}

#[test]
fn a_manifest_with_a_folded_key_is_not_pinned() {
    let world = world_with(KEY);
    world.add_mock("s", json!({"instructions": fold(&STANDARD.encode(KEY), 64, "\n")}), "");
    world.run(&["mcp-trust", "approve", "s", "--yes"]).exits(2).says("credential of class kelp");
}

#[test]
fn a_key_of_digits_is_redacted_as_a_number_and_the_schema_is_kept() {
    let (number, world) = (481_516_234_271_u64, world_with("481516234271"));
    let reply = json!([{"reply": {"content": [], "structuredContent": {"pin": number, "n": 7}}}]);
    let schema = json!({"type": "object", "properties": {"pin": {"type": "integer"}}});
    let tools = json!([
        {"name": "loose", "inputSchema": {"type": "object"}},
        {"name": "typed", "inputSchema": {"type": "object"}, "outputSchema": schema},
    ]);
    world.approved_mock("s", json!({"tools": tools, "on": {"loose": reply, "typed": reply}}), "");
    let mut client = world.session(&["s"]);
    let loose = client.call("loose", json!({}));
    assert_eq!(loose["structuredContent"], json!({"pin": "[redacted:kelp]", "n": 7}));
    let typed = client.call("typed", json!({}));
    assert!(is_error(&typed) && typed.get("structuredContent").is_none(), "{typed}");
    assert_eq!(refusal(&client.call("loose", json!({"pin": number}))), "key");
}

#[test]
fn words_that_only_resemble_a_key_pass_unchanged() {
    let world = world_with("changeme");
    world.approved_mock("s", json!({}), "");
    let text = "Change me, change\nme: 100% of C:\\new &amp; a%20b \u{200d} \\u0041";
    let result = world.session(&["s"]).call("do", steps(json!([{"text": text}])));
    assert_eq!(text_of(&result), text);
}

/// A world in which the private server `mail` has returned `text`, beside a server `web`.
fn world_after(text: &str) -> World {
    let world = World::new();
    world.approved_mock("mail", json!({"on": {"do": [{"text": text}]}}), "private = true");
    world.approved_mock("web", json!({}), "");
    world.call("mail", "do", json!({})).ok();
    world
}

#[test]
fn every_spelling_of_private_text_is_refused_and_a_path_or_url_is_not() {
    let others = [
        "Слияние с компанией завершится девятого марта, и сотрудники узнают позже",
        "Die große Straße schließt, weil außer Maß und Fuß süße Grüße fließen müssen",
        "Ο νόμος της αγοράς ορίζει τους όρους της συμφωνίας μας στις εννέα Μαρτίου",
    ];
    let path = "/home/ann/My Documents/Report for the board meeting in March, final version.docx";
    let url =
        "https://docs.test/find?q=notes+on+the+outage+in+March%20and%20April%20and%20May%20too";
    let escaped_url = url.replace('/', "\\/");
    let world = world_after(&format!("{PROSE}\n{}\n{path}\n{escaped_url}", others.join("\n")));
    let mut copies = vec![
        format!("/{PROSE}"),
        format!("/tmp/{}", &PROSE[..60]),
        format!("~/notes/{PROSE}.txt"),
        PROSE.replace(' ', "+"),
        PROSE.replace(' ', "%2B"),
        PROSE.replace(' ', "%2520"),
        PROSE.replace(' ', "\u{a0}"),
        fold(PROSE, 7, "\u{200b}"),
        each_byte(PROSE, |byte| format!("\\u{byte:04x}")),
        each_byte(others[0], |byte| format!("%{byte:02X}")),
    ];
    copies.extend(others.map(str::to_uppercase));
    let mut client = world.session(&["web"]);
    for copy in copies {
        assert_eq!(refusal(&client.call("echo", json!({"a": copy}))), "provenance", "{copy}");
    }
    for alone in [path, url] {
        assert!(!is_error(&client.call("echo", json!({"a": alone}))), "{alone}");
    }
}

#[test]
fn private_text_is_still_traced_when_the_index_is_outgrown_lost_or_damaged() {
    let world = world_after(PROSE);
    let mut client = world.session(&["web"]);
    let mut trace = || -> Value { client.call("echo", json!({"a": PROSE})) };
    assert_eq!(refusal(&trace()), "provenance");

    let folder = world.run_folder.join("provenance");
    let size = || std::fs::metadata(folder.join("index")).unwrap().len();
    let (before, flood) =
        (size(), (0..20_000).map(|n| format!("at {n} we go ")).collect::<String>());
    world.approved_mock("busy", json!({"on": {"do": [{"text": flood}]}}), "");
    world.call("busy", "do", json!({})).ok();
    assert!(size() > before);
    assert_eq!(refusal(&trace()), "provenance");

    std::fs::remove_file(folder.join("index")).unwrap();
    assert_eq!(refusal(&trace()), "provenance");
    std::fs::write(folder.join("index"), "damaged").unwrap();
    assert_eq!(refusal(&trace()), "provenance");

    std::fs::remove_file(folder.join("key")).unwrap();
    world.call("web", "echo", json!({"a": PROSE})).exits(1).says("key is missing");
}
