//! A client's file while its entries are rewritten. Everything else in it stays as it is.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::launch::{Launch, is_launch_key};
use super::{ClientFile, bytes_of, json_edit, toml};
use crate::base::places::Places;
use crate::base::{digest, files};
use crate::tools::import::locations::Location;

pub struct EditedFile {
    pub file: ClientFile,
    text: String,
    /// The first bytes that were read, which show the encoding.
    start: Vec<u8>,
    /// The hash of all the bytes that were read. A second copy of a large file would double the cost.
    hash: String,
}

impl EditedFile {
    pub fn read(location: &Location) -> Result<Self> {
        let bytes = bytes_of(location)?;
        Self::parse(location, bytes).with_context(|| location.path.display().to_string())
    }

    pub fn parse(location: &Location, bytes: Vec<u8>) -> Result<Self> {
        let (start, hash) = (bytes[..bytes.len().min(3)].to_vec(), digest::sha256(&bytes));
        let text = files::decode(bytes)?;
        Ok(Self { file: ClientFile::parse(location, &text)?, text, start, hash })
    }

    /// Replaces an entry's launch keys. Every comment stays. After an error, do not save the text.
    pub fn set_launch(&mut self, keys: &[String], launch: &Launch) -> Result<()> {
        let root = &mut self.file.root;
        let entry = keys.iter().try_fold(root, |value, key| value.get_mut(key));
        let entry = entry.and_then(Value::as_object_mut).context("the entry is gone")?;
        entry.retain(|key, _| !is_launch_key(key));
        entry.extend(launch.iter().cloned());

        match self.file.is_toml() {
            true => self.text = toml::set_launch(&self.text, keys, launch)?,
            false => json_edit::set_launch(&mut self.text, keys, launch)?,
        }
        let saved = ClientFile::parse(&self.file.location, &self.text);
        ensure!(
            saved.is_ok_and(|it| it.root == self.file.root),
            "its entry cannot be edited safely"
        );
        Ok(())
    }

    /// The text as it is now, in the encoding that the file had.
    pub fn bytes(&self) -> Vec<u8> {
        files::encode_like(&self.start, &self.text)
    }

    /// Reads the file again, and fails if it has changed. Clients write it too, and take no lock.
    pub fn original(&self) -> Result<Vec<u8>> {
        let location = &self.file.location;
        let bytes = bytes_of(location).ok().filter(|bytes| digest::sha256(bytes) == self.hash);
        bytes.with_context(|| {
            format!(
                "{} changed meanwhile, and is left as it is; close the client and try again",
                location.path.display()
            )
        })
    }

    /// Takes the text of `earlier`, a backup of this file.
    pub fn revert_to(&mut self, earlier: Self) {
        *self = Self { hash: std::mem::take(&mut self.hash), ..earlier };
    }

    /// Writes the text, unless the file has changed since it was read or would stay the same.
    pub fn save(&self, places: &Places) -> Result<()> {
        let bytes = self.bytes();
        if digest::sha256(&bytes) == self.hash {
            return Ok(());
        }
        self.original()?;
        let drafts = places.data_folder("import")?;
        files::replace_from(Some(&drafts), &self.file.location.path, &bytes, 0o600)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(name: &str, text: &str) -> String {
        let location = Location { path: name.into(), client: None, project: None };
        let mut file = EditedFile::parse(&location, text.into()).unwrap();
        let launch = vec![("command".into(), json!("/bin/s")), ("args".into(), json!(["a\"b"]))];
        let keys = file.file.servers().remove(0).keys;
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
    fn of_duplicate_keys_the_last_is_read_and_edited() {
        let text = r#"{"projects": {"/a": {"mcpServers": {"lost": {"url": "x"}}}},
            "projects": {"/b": {"mcpServers": {"lost": {"url": "x"}}}, "/b": {"mcpServers": {}},
            "/c": {"history": [{"mcpServers": 1}], "mcpServers": {"a": {"url": "x"}, "a": {"url": "y"}}}}}"#;
        let launch = r#""command": "/bin/s", "args": ["a\"b"]"#;
        assert_eq!(edited("a.json", text), text.replace(r#""url": "y""#, launch));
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
