//! Running a script's steps.

use std::io::Write;
use std::sync::{Condvar, Mutex};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::script::Step;
use crate::{folder, write_stdout};

/// The client's responses, for `ask`.
pub static ANSWERS: (Mutex<Vec<String>>, Condvar) = (Mutex::new(Vec::new()), Condvar::new());

/// The member of the response: `"result":…` or `"error":…`.
pub fn run(steps: &[Step], id: &str, token: &str) -> Option<String> {
    let mut text = String::new();
    for step in steps {
        match step {
            Step::Text(more) => text += more,
            Step::Read(path) => {
                text += &fs::read_to_string(folder().join(path))
                    .unwrap_or_else(|error| error.to_string());
            }
            Step::Env(name) => text += &std::env::var(name).unwrap_or_default(),
            Step::Run(words) => {
                match std::process::Command::new(&words[0]).args(&words[1..]).output() {
                    Ok(output) => {
                        text += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
                    }
                    Err(error) => text += &error.to_string(),
                }
            }
            Step::Ask(method, id) => text += &ask(method, id.get(), "{}"),
            Step::Elicit(form) => text += &ask("elicitation/create", "1", form.get()),
            Step::Repeat(piece, times) => text += &piece.repeat(*times),
            Step::Stdout(raw) => write_stdout(&raw.replace("$ID", id).replace("$TOKEN", token)),
            Step::Stderr(piece, times) => {
                std::io::stderr().write_all(piece.repeat(*times).as_bytes()).unwrap()
            }
            Step::StderrGathered => eprintln!("{text}"),
            Step::Flood(message) => {
                let lines = format!("{message}\n").repeat(100);
                thread::spawn(move || {
                    loop {
                        write_stdout(&lines);
                    }
                });
            }
            Step::Notify(method, params) => {
                let params = params.get().replace("\"$TOKEN\"", token);
                write_stdout(&format!(
                    "{{\"jsonrpc\":\"2.0\",\"method\":\"{method}\",\"params\":{params}}}\n"
                ));
            }
            Step::Sleep(seconds) => thread::sleep(Duration::from_secs_f64(*seconds)),
            Step::Touch(path) => fs::write(folder().join(path), "").unwrap(),
            Step::WaitFor(path) => {
                while !folder().join(path).exists() {
                    thread::sleep(Duration::from_millis(5));
                }
            }
            Step::Exit(status) => std::process::exit(*status),
            Step::Reply(result) => return Some(format!("\"result\":{result}")),
            Step::Error(error) => return Some(format!("\"error\":{error}")),
            Step::NoReply => return None,
        }
    }
    Some(format!("\"result\":{}", json!({"content": [{"type": "text", "text": text}]})))
}

fn ask(method: &str, id: &str, params: &str) -> String {
    write_stdout(&format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n"
    ));
    ANSWERS.1.wait_while(ANSWERS.0.lock().unwrap(), |all| all.is_empty()).unwrap().remove(0)
}
