//! Many calls, some cancelled, with a client and a server that now and then stop reading.
//! Meanwhile the server is killed and the config is edited.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::pipe::Pipe;
use crate::samples::add_example;
use crate::support::{World, descendants, signal};

const CALLS: u64 = 200_000;
const AT_ONCE: usize = 64;
const PAUSE: Duration = Duration::from_millis(30);

pub fn run() {
    let world = World::new();
    add_example(&world, "s", &["--idle-timeout=100"]);
    soak(&world, &["mcp-session", "s"], "echo");
    soak(&world, &["mcp-session"], "s__echo");
    world.run(&["mcp-audit", "verify"]).ok();
}

fn is_cancelled(id: u64) -> bool {
    id % 17 == 3
}

fn soak(world: &World, words: &[&str], tool: &'static str) {
    let (mut pipe, _) = Pipe::start(world.command(words));
    let root = *pipe.processes(|_| false).last().unwrap();
    let signal_server = move |how| {
        let servers = descendants(root).into_iter().filter(|(_, name)| name == "example-server");
        servers.for_each(|(server, _)| signal(server, how));
    };
    let (mut input, (slot, slots)) = (pipe.input.take().unwrap(), mpsc::sync_channel(AT_ONCE));

    let writer = thread::spawn(move || {
        for id in 0..CALLS {
            if !is_cancelled(id) {
                slot.send(()).unwrap();
            }
            // Long enough that 64 of them overflow a pipe.
            let arguments = json!({"text": format!("{id:0>2000}")});
            let mut lines = format!(
                "{}\n",
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
            );
            if is_cancelled(id) {
                lines += &format!(
                    "{}\n",
                    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
                );
            }
            input.write_all(lines.as_bytes()).unwrap();
            if id % 5_000 == 2_500 {
                signal_server(Signal::SIGSTOP);
                thread::spawn(move || {
                    thread::sleep(PAUSE);
                    signal_server(Signal::SIGCONT);
                });
            }
        }
        input
    });

    let expected = (0..CALLS).filter(|id| !is_cancelled(*id)).count();
    let (mut answered, mut due, mut line, mut readings) =
        (HashSet::new(), expected, String::new(), Vec::new());
    let (mut kills, mut lost) = (0, 0);
    while due > 0 {
        line.clear();
        pipe.output.read_line(&mut line).unwrap();
        let reply: Value = line.parse().unwrap();
        let id = reply["id"].as_u64().unwrap();
        assert!(answered.insert(id), "{id} was answered twice");
        if reply["result"]["_meta"]["mcp-confine/refusal"] == "failed" {
            lost += 1;
        } else {
            assert_eq!(reply["result"]["content"][0]["text"], format!("{id:0>2000}"));
        }
        if is_cancelled(id) {
            continue;
        }
        slots.recv().unwrap();
        due -= 1;
        if due % 5_000 == 0 {
            thread::sleep(PAUSE);
        }
        if due % 10_000 == 6_000 {
            signal_server(Signal::SIGKILL);
            kills += 1;
        }
        if due % 2_000 == 1_500 {
            world.run(&["mcp-trust", "set", "s", &format!("--idle-timeout={due}")]).ok();
        }
        if [expected * 9 / 10, 0].contains(&due) {
            readings.push(reading(&pipe));
        }
    }
    pipe.input = Some(writer.join().unwrap());

    let (early, late) = (readings[0], readings[1]);
    println!(
        "{}: {expected} of {CALLS} calls were not cancelled, and each was answered once. \
         {kills} kills of the server cost {lost} calls. After a tenth and at the end: \
         {:.1} and {:.1} MB, {} and {} threads, {} and {} descriptors.",
        words.join(" "),
        early.0,
        late.0,
        early.1,
        late.1,
        early.2,
        late.2
    );
    assert!(lost <= kills * 2 * AT_ONCE, "calls were lost that were not in flight");
    assert!(late.0 < early.0 + 2.0 && late.1 <= early.1 + 2.0 && late.2 <= early.2 + 2);
}

/// Memory, threads and descriptors of the driver and the guard.
fn reading(pipe: &Pipe) -> (f64, f64, usize) {
    let is_guard = |name: &str| name == "mcp-guard";
    let descriptors = pipe
        .processes(is_guard)
        .into_iter()
        .map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count());
    (
        pipe.megabytes("status", "VmRSS:", is_guard),
        pipe.total("status", "Threads:", is_guard),
        descriptors.sum(),
    )
}
