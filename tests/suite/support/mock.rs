//! Entries for `mock-server`, whose script is described in `tests/servers/mock/script.rs`.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{World, example_path};

/// A mock's own writable mount. Its script is there, so a test can change what the server lists
/// without changing its code or its grants.
pub struct Mock {
    pub folder: PathBuf,
}

impl World {
    /// Adds an unapproved entry. `keys` are more lines of TOML for it.
    pub fn add_mock(&self, name: &str, script: Value, keys: &str) -> Mock {
        let mock = Mock { folder: self.workspace.join(format!("{name}-folder")) };
        fs::create_dir_all(&mock.folder).unwrap();
        mock.set_script(script);
        self.add_config(&format!(
            "[[server]]\nname = \"{name}\"\ncommand = [{:?}]\n\
             args = [\"${{workspace}}/{name}-folder\"]\nmounts = [\"{name}-folder:write\"]\n{keys}",
            example_path("mock-server"),
        ));
        mock
    }

    /// Adds an entry and approves it, with every tool on as `read`.
    #[track_caller]
    pub fn approved_mock(&self, name: &str, script: Value, keys: &str) -> Mock {
        let mock = self.add_mock(name, script, keys);
        self.approve(name);
        mock.forget();
        mock
    }
}

impl Mock {
    /// The mock reads it again at every request.
    pub fn set_script(&self, script: impl ToString) {
        let draft = self.folder.join("draft");
        fs::write(&draft, script.to_string()).unwrap();
        fs::rename(draft, self.folder.join("script.json")).unwrap();
    }

    /// Every line that the server has read, as it came.
    pub fn journal(&self) -> String {
        fs::read_to_string(self.folder.join("journal")).unwrap_or_default()
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        let journal = self.journal();
        let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).collect()
    }

    pub fn was_started(&self) -> bool {
        self.folder.join("journal").exists()
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.folder.join("journal"));
    }

    /// Lets a `wait_for` step go on.
    pub fn release(&self, name: &str) {
        fs::write(self.folder.join(name), "").unwrap();
    }
}

pub fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}
