use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Client, Run, World, descendants, eventually, is_running, signal, text_of};

#[test]
fn the_explained_script_is_a_working_session() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let script =
        world.write("session.sh", world.run(&["mcp-session", "--explain", "s"]).ok().stdout);
    assert!(!mock.was_started());

    let mut shell = world.program("sh");
    shell.arg(script).current_dir("/");
    let mut client = Client::spawn(shell);
    client.initialize();
    assert_eq!(client.greeting, world.session(&["s"]).greeting);
    assert_eq!(text_of(&client.call("echo", json!({"a": 1}))), "{\"a\":1}");
    assert_eq!(client.close(), Some(0));
}

#[test]
fn nothing_is_left_however_the_session_ends() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    mock.set_script(json!({"stubborn": true}));
    let ends = [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)];
    std::thread::scope(|scope| {
        for (servers, end) in
            [&["s"][..], &[]].into_iter().flat_map(|servers| ends.map(|end| (servers, end)))
        {
            let world = &world;
            scope.spawn(move || {
                let mut client = world.session(servers);
                client.tool_names();
                eventually("the server runs", || super::running_mocks(&client) == 1);
                let chain = descendants(client.pid());
                match end {
                    Some(end) => signal(client.pid(), end),
                    None => assert_eq!(client.close(), Some(0)),
                }
                eventually("the chain has ended", || {
                    chain.iter().all(|(pid, _)| !is_running(*pid))
                });
            });
        }
    });
}

#[test]
fn a_client_that_has_stopped_reading_keeps_no_server_alive() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"stubborn": true}), "");
    let cases = [(&["s"][..], "do"), (&[], "s__do")];
    for ((servers, tool), end) in
        cases.into_iter().flat_map(|it| [(it, Signal::SIGKILL), (it, Signal::SIGTERM)])
    {
        let mut command = world.command(&[&["mcp-session"], servers].concat());
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut driver = piped.spawn().unwrap();
        let answered = world.logged("mcp.result").len();
        let params = json!({"name": tool, "arguments": {"steps": [{"repeat": ["x", 2_000_000]}]}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        writeln!(driver.stdin.as_ref().unwrap(), "{call}").unwrap();
        eventually("the reply is on its way", || world.logged("mcp.result").len() > answered);

        let chain = descendants(driver.id());
        let (server, _) = chain.iter().find(|(_, name)| name == "mock-server").unwrap();
        signal(driver.id(), end);
        eventually("the server has ended", || !is_running(*server));
        drop(driver.stdout.take());
        driver.wait().unwrap();
    }
    assert_eq!(mock.received("tools/call").len(), 4);
}

#[test]
fn mcp_call_tells_yes_no_and_could_not_tell_apart() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let call = |tool, input: &str| world.command(&["mcp-call", "s", tool]).run_with(input);
    let doing = |step| json!({"steps": [step]}).to_string();

    assert_eq!(
        text_of(&call("echo", "\u{feff}{\r\n\"a\": 1}\r\n").ok().json()).replace(' ', ""),
        "{\"a\":1}"
    );
    assert_eq!(text_of(&call("echo", "").ok().json()), "{}");
    call("do", &doing(json!({"reply": {"content": [], "isError": true}}))).exits(1);
    call("do", &doing(json!({"error": {"code": 1, "message": "no tide"}})))
        .exits(1)
        .says("no tide");
    call("do", &doing(json!({"exit": 3}))).exits(2).says("exited with status 3");
    call("echo", "{a: 1}").exits(2).says("not JSON");
    call("echo", "[1]").exits(2).says("must be a JSON object");
    world.run(&["mcp-call", "ss", "echo"]).exits(2).says("did you mean `s`?");
}

#[test]
fn a_sessions_servers_are_named_in_the_order_of_the_config() {
    let world = World::new();
    let keys = [
        ("z", ""),
        ("off", "disabled = true"),
        ("boss", "min_role = 'admin'"),
        ("away", "workspaces = ['/usr']"),
        ("a", ""),
    ];
    keys.iter().for_each(|(name, keys)| drop(world.add_mock(name, json!({}), keys)));
    let names = |words: &[&str]| world.run(&[&["mcp-trust", "names"], words].concat());
    assert_eq!(names(&[]).ok().json(), json!(["z", "a"]));
    assert_eq!(names(&["--role", "admin", "--format", "text"]).ok().stdout, "z\nboss\na\n");
    assert_eq!(names(&["a", "off"]).ok().json(), json!(["off", "a"]));
    for words in [&["boos"][..], &["a", "boos"], &["--explain", "boos"]] {
        let ran = world.run(&[&["mcp-session"], words].concat()).exits(2).says("mean `boss`?");
        assert!(ran.stderr.starts_with("mcp-session: /"), "{}", ran.stderr);
    }
}
