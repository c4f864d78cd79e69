//! The log and `mcp-audit`.

mod durability;
mod following;
mod queries;

use std::path::PathBuf;

use crate::support::World;

fn newest_log(world: &World) -> PathBuf {
    let files =
        std::fs::read_dir(world.data.join("log")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().unwrap() == "jsonl").max().unwrap()
}
