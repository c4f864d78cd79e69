//! A client's config file: the servers in it, and edits that leave the rest as it is.

mod json;
mod launch;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::clients::Client;
use super::locations::Location;
use crate::base::{files, input_limits, places};

use launch::is_launch_key;
pub use launch::{LOGIN_KEYS, Launch, launch_of};

/// The size limit of a client's file. It is large because Claude Code keeps its history there too.
const MOST_BYTES: usize = 64 * input_limits::MIB;

const SERVER_MAPS: [&[&str]; 8] = [
    &["mcpServers"],
    &["servers"],
    &["context_servers"],
    &["mcp_servers"],
    &["mcp", "servers"],
    &["mcp.servers"],
    &["amp.mcpServers"],
    &["mcp"],
];

pub struct ClientFile {
    pub location: Location,
    /// The file's bytes as they were read, before any edit.
    pub original: Vec<u8>,
    text: String,
    root: Value,
}

/// One entry of a file.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The keys that lead to it. The last is its name.
    pub keys: Vec<String>,
    pub value: Value,
    pub project: Option<PathBuf>,
}

impl ClientFile {
    pub fn read(location: &Location) -> Result<Self> {
        let shown = location.path.display();
        let bytes = files::read_bytes(&location.path, MOST_BYTES)?;
        let bytes = bytes.with_context(|| format!("{shown}: no such file"))?;
        Self::parse(location, bytes).with_context(|| shown.to_string())
    }

    pub fn parse(location: &Location, original: Vec<u8>) -> Result<Self> {
        let text = files::decode(original.clone())?;
        let root = if is_toml(location) { toml::parse(&text)? } else { json::parse(&text)? };
        ensure!(root.is_object(), "it is not a client's config, which is one JSON object");
        for keys in &SERVER_MAPS[..4] {
            let is_empty = |list: &Vec<Value>| list.is_empty();
            match at(&root, keys) {
                None | Some(Value::Null | Value::Object(_)) => {}
                Some(other) if other.as_array().is_some_and(is_empty) => {}
                Some(_) => bail!("`{}` must map each server's name to its entry", keys[0]),
            }
        }
        Ok(Self { location: location.clone(), original, text, root })
    }

    pub fn servers(&self) -> Vec<Listed> {
        let mut servers = Vec::new();
        let mut add = |keys: &[&str], project: Option<&Path>| {
            for (name, value) in
                at(&self.root, keys).and_then(Value::as_object).into_iter().flatten()
            {
                // Under `mcp` and at the top, some files keep settings and others servers.
                let is_shared = keys == ["mcp"] || keys.is_empty();
                if !is_shared || value.get("command").or(value.get("url")).is_some() {
                    let keys = keys.iter().copied().chain([name.as_str()]).map(str::to_owned);
                    let project = project.map(files::resolved);
                    servers.push(Listed { keys: keys.collect(), value: value.clone(), project });
                }
            }
        };
        for keys in SERVER_MAPS {
            add(keys, self.location.project.as_deref());
        }
        // A plugin's file may be a bare map of servers.
        let is_bare = SERVER_MAPS.iter().all(|keys| at(&self.root, keys).is_none());
        let name = self.location.path.to_string_lossy();
        if is_bare && (name.ends_with("mcp.json") || self.location.is_of_a_plugin()) {
            add(&[], self.location.project.as_deref());
        }
        for folder in self.root["projects"].as_object().into_iter().flat_map(Map::keys) {
            add(&["projects", folder, "mcpServers"], Some(Path::new(folder)));
        }
        servers
    }

    pub fn entry(&self, keys: &[String]) -> Option<&Value> {
        at(&self.root, keys)
    }

    pub fn is_toml(&self) -> bool {
        is_toml(&self.location)
    }

    /// Replaces an entry's launch keys. Every comment stays.
    pub fn set_launch(&mut self, keys: &[String], launch: &Launch) -> Result<()> {
        let mut expected = self.root.clone();
        let entry = keys.iter().try_fold(&mut expected, |value, key| value.get_mut(key));
        let entry = entry.and_then(Value::as_object_mut).context("the entry is gone")?;
        entry.retain(|key, _| !is_launch_key(key));
        entry.extend(launch.iter().cloned());

        let (text, root) = if self.is_toml() {
            let text = toml::set_launch(&self.text, keys, launch)?;
            (text.clone(), toml::parse(&text))
        } else {
            let text = json::set_launch(&self.text, keys, launch)?;
            (text.clone(), json::parse(&text))
        };
        ensure!(root.is_ok_and(|root| root == expected), "its entry cannot be edited safely");
        (self.text, self.root) = (text, expected);
        Ok(())
    }

    /// The text as it is now, in the encoding that the file had.
    pub fn bytes(&self) -> Vec<u8> {
        files::encode_like(&self.original, &self.text)
    }

    /// Replaces the file, unless it changed since it was read. Clients write it too, and take no
    /// lock.
    pub fn replace_with(&self, places: &places::Places, bytes: &[u8]) -> Result<()> {
        let path = &self.location.path;
        ensure!(
            files::read_bytes(path, MOST_BYTES)?.as_ref() == Some(&self.original),
            "{} changed meanwhile, and is left as it is; close the client and try again",
            path.display()
        );
        files::replace_from(Some(&places.data_folder("import")?), path, bytes, 0o600)
    }
}

impl Listed {
    pub fn name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    /// Whether the entry starts our `mcp-session`. A program of that name inside the project does
    /// not count.
    pub fn is_wrapped(&self) -> bool {
        let is_installed = |program: &Path| {
            let is_in = |project: &PathBuf| files::resolved(program).starts_with(project);
            program.as_os_str() == "mcp-session"
                || places::sibling("mcp-session").is_ok_and(|ours| ours == program)
                || (program.is_absolute() && !self.project.as_ref().is_some_and(is_in))
        };
        starts_a_session(&self.value) && program_of(&self.value).is_some_and(is_installed)
    }

    pub fn is_disabled(&self) -> bool {
        let says = |key: &str, flag: bool| match &self.value[key] {
            Value::String(word) => word.eq_ignore_ascii_case(&flag.to_string()),
            other => *other == flag,
        };
        says("disabled", true) || says("enabled", false)
    }
}

/// Whether an entry starts a program called `mcp-session`.
pub fn starts_a_session(entry: &Value) -> bool {
    program_of(entry).is_some_and(|program| program.ends_with("mcp-session"))
}

fn program_of(entry: &Value) -> Option<&Path> {
    let command = &entry["command"];
    command.as_str().or(command[0].as_str()).or(command["path"].as_str()).map(Path::new)
}

fn is_toml(location: &Location) -> bool {
    location.client == Some(Client::Codex)
        || location.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
}

fn at<'a>(root: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter().try_fold(root, |value, key| value.get(key.as_ref()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(name: &str, text: &str) -> String {
        let location = Location { path: name.into(), client: None, project: None };
        let mut file = ClientFile::parse(&location, text.into()).unwrap();
        let launch = vec![("command".into(), json!("/bin/s")), ("args".into(), json!(["a\"b"]))];
        let keys = file.servers().remove(0).keys;
        file.set_launch(&keys, &launch).unwrap_or_else(|error| panic!("{error:#}:\n{text}"));
        String::from_utf8(file.bytes()).unwrap()
    }

    /// `set_launch` itself checks that the result means what it should.
    #[test]
    fn any_layout_of_an_entry_is_edited_with_every_comment_kept() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut fields =
                ["\"command\"~:~\"x\"", "\"args\":[~\"//\"~,~1]", "\"env\":{~}", "\"k\":~1"];
            random.shuffle(&mut fields);
            let trailing = if random.bool() { ",~" } else { "" };
            let shape =
                format!("{{\"servers\":{{\"a\":~{{~{}~{trailing}}}~}}}}", fields.join("~,~"));
            let mut text = String::new();
            for (index, piece) in shape.split('~').enumerate() {
                let gaps = ["", " ", "\n  ", "\r\n\t", "/* c# */", " // c#\n"];
                text += piece;
                text += &random.choice(gaps).unwrap().replace('#', &format!("{index};"));
            }
            let new = edited("a.json", &text);
            for comment in (0..30).map(|index| format!(" c{index};")) {
                assert_eq!(new.contains(&comment), text.contains(&comment), "{text}\n{new}");
            }
        }
    }

    #[test]
    fn toml_keeps_the_comments_of_what_is_replaced() {
        let text = "# top\n[mcp_servers.a] # head\n# above\ncommand = 'x' # beside\n\
            args = [ # open\n 'a#b', # item\n]\nenabled = true # kept\n\n\
            # of env\n[mcp_servers.a.env]\nA = 'b' # inner\n\n[other]\n";
        let new = edited("a.toml", text);
        for word in ["top", "head", "above", "beside", "open", "item", "kept", "of env", "inner"] {
            assert_eq!(new.matches(&format!("# {word}")).count(), 1, "{word}: {new}");
        }
        edited("a.toml", "mcp_servers = { a = { command = 'x', enabled = true } }\n");
        edited("a.toml", "[mcp_servers]\na.command = 'x' # c\r\na.env.B = 'c'\r\n");
    }
}
