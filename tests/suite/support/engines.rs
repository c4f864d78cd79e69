//! The rig's container engines, and their images.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use super::{Run, rig};

/// The engine's own command.
pub fn command(engine: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(rig("bin").join(engine));
    command.args(arguments).current_dir("/");
    command
}

/// One of the rig's images by its digest, pulled if need be.
pub fn image(engine: &str, name: &str) -> String {
    static PRESENT: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());
    let image = fs::read_to_string(rig(&format!("containers/images/{name}.digest"))).unwrap();
    let key = (engine.to_owned(), image.trim().to_owned());
    let mut present = PRESENT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !present.contains(&key) {
        // A test in a network of its own cannot reach the registry.
        if command(engine, &["image", "inspect", &key.1]).run().code != Some(0) {
            command(engine, &["pull", "-q", &key.1]).run().ok();
        }
        present.push(key.clone());
    }
    key.1
}
