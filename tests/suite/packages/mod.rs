//! A server's code: installing it, pinning it and starting it.

mod base_image;
mod fitting;
mod local;
mod named_code;
pub mod npm;
mod pypi;
pub mod python_options;
pub mod real;
pub mod registry;
mod toolchains;
mod updates;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, Run, World, text_of};

/// What a made-up server's one tool answers, when started as a desktop client starts it.
#[track_caller]
fn answer_of(world: &World, server: &str) -> String {
    text_of(&call_with_bare_path(world, server).ok().json())
}

fn call_with_bare_path(world: &World, server: &str) -> Ran {
    world
        .command(&["mcp-call", server, "tell"])
        .env("PATH", "/usr/bin:/bin")
        .run_with(json!({}).to_string())
}

fn locked_code(world: &World, server: &str) -> Value {
    let mut lock: Value = serde_json::from_str(&world.read(&world.lock)).unwrap();
    lock["servers"][server]["code"].take()
}

fn installs(world: &World) -> Vec<PathBuf> {
    let found = std::fs::read_dir(world.data.join("packages")).into_iter().flatten();
    found.map(|install| install.unwrap().path().join("tree")).collect()
}

/// Another person, with this config and lock in a checkout and nothing installed.
fn colleague_of(world: &World) -> World {
    let other = World::new();
    other.set_config(&world.read(&world.config));
    other.write(&other.lock, world.read(&world.lock));
    other
}
