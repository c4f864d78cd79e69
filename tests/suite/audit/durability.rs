use nix::sys::signal::Signal;
use serde_json::json;

use super::newest_log;
use crate::support::{
    Client, Run, World, assert_has, descendants, is_error, need, signal, text_of,
};

#[test]
fn a_query_fails_on_a_log_that_cannot_be_read_to_its_end() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let file = newest_log(&world);
    std::fs::remove_file(&file).unwrap();
    // It opens, and its first read fails.
    std::os::unix::fs::symlink("/proc/self/mem", &file).unwrap();
    world.run(&["mcp-audit"]).exits(2).says(file.to_str().unwrap());
}

#[test]
fn verify_finds_an_edited_removed_or_moved_line() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    world.call("s", "echo", json!({})).ok();
    world.run(&["mcp-audit", "verify"]).ok();
    let file = newest_log(&world);
    let good: Vec<_> = world.read(&file).lines().map(|line| format!("{line}\n")).collect();
    let arranged =
        |order: &[usize]| order.iter().map(|index| good[*index].as_str()).collect::<String>();

    for (damaged, expected) in [
        (good.concat().replace("echo", "ohce"), ":3: the line was changed"),
        (good.concat().replace("closed", "broken"), ":6: the line was changed"),
        (arranged(&[1, 2, 3, 4, 5]), ":1: a line was removed"),
        (arranged(&[0, 1, 3, 4, 5]), ":3: a line was removed"),
        (arranged(&[0, 1, 3, 2, 4, 5]), ":3: a line was removed or moved"),
        (arranged(&[0, 1, 2, 3, 4]), ":6: lines were removed from the end"),
    ] {
        world.write(&file, damaged);
        world.run(&["mcp-audit", "verify", "--format", "text"]).exits(1).prints(expected);
    }
    world.write(&file, good.concat().replace('\n', "\r\n"));
    world.run(&["mcp-audit", "verify", file.to_str().unwrap()]).ok();
}

#[test]
fn the_log_still_reads_after_sigkill() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let mut client = world.session(&["s"]);
    client.call("echo", json!({}));
    let (guard, _) =
        descendants(client.pid()).into_iter().find(|(_, name)| name == "mcp-guard").unwrap();
    signal(guard, Signal::SIGKILL);
    assert_eq!(client.wait(), Some(2));

    let file = newest_log(&world);
    world.write(&file, world.read(&file) + "{\"time\":\"20");
    assert_eq!(world.run(&["mcp-audit", "verify"]).ok().json()["unfinished"], 1);
    assert_eq!(world.run(&["mcp-audit", "--event", "mcp.result"]).ok().json_lines().len(), 1);
}

#[test]
fn with_the_logs_disk_full_no_call_is_sent() {
    let world = World::new();
    let unshare = ["--user", "--map-root-user", "--mount"];
    if !need(
        world.program("unshare").args(unshare).arg("true").run().code == Some(0),
        "user namespaces",
    ) {
        return;
    }
    let mock = world.approved_mock("s", json!({}), "");
    let mut command = world.program("unshare");
    let on_small_disk = "mount -t tmpfs -o size=16k tmpfs \"$0\" && head -c 8192 /dev/zero > \"$0/filler\" && exec mcp-session s";
    command.args(unshare).args(["sh", "-c", on_small_disk]).arg(world.data.join("log"));
    let mut client = Client::spawn(command);
    client.initialize();

    let sent = (0..100).take_while(|_| !is_error(&client.call("echo", json!({})))).count();
    // A line is written whole or not at all, so a shorter one may still have fitted.
    assert_has(&text_of(&client.call("echo", json!({}))), "could not be written to the log");
    assert!((1..100).contains(&sent));
    assert_eq!(mock.received("tools/call").len(), sent);

    let log = std::path::PathBuf::from(format!(
        "/proc/{}/root{}/log",
        client.pid(),
        world.data.display()
    ));
    std::fs::remove_file(log.join("filler")).unwrap();
    assert!(!is_error(&client.call("echo", json!({}))));
    let file = std::fs::read_dir(&log).unwrap().next().unwrap().unwrap().path();
    world.run(&["mcp-audit", "verify", file.to_str().unwrap()]).ok();
    assert_eq!(world.read(file).matches("\"mcp.call\"").count(), sent + 1);
}
