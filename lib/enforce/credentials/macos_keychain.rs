//! The login keychain of macOS, through its `security` command.
//!
//! Items that a program writes itself trust only that build of it, so each upgrade would prompt.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::program;
use crate::base::text::excerpt;
use crate::policy::config::Name;

/// The longest value. In base64 and with its command, it must fit a line of 4,096 bytes.
const VALUE_BYTES: usize = 2800;
const NO_SUCH_ITEM: i32 = 44;
/// Starts each stored value, which tells it from one that a person typed into Keychain Access.
const ENCODED: &str = "base64:";

/// The path of `security`.
pub struct Keychain<'a>(&'a str);

pub const LOGIN: Keychain = Keychain("/usr/bin/security");

impl Keychain<'_> {
    pub fn read(&self, name: &Name) -> Result<Option<Vec<u8>>> {
        let decode = |printed: Vec<u8>| {
            let stored = printed.strip_suffix(b"\n").unwrap_or(&printed);
            match stored.strip_prefix(ENCODED.as_bytes()) {
                // The decoder's own message would quote a byte of the value.
                Some(encoded) => {
                    BASE64_STANDARD.decode(encoded).ok().context("its item is damaged")
                }
                None => Ok(stored.to_vec()),
            }
        };
        self.run(&format!("find-generic-password {} -w", item(name)), b"")?.map(decode).transpose()
    }

    /// Sends the command on standard input, since every user can read a process's arguments.
    pub fn write(&self, name: &Name, value: &[u8]) -> Result<()> {
        ensure!(
            value.len() <= VALUE_BYTES,
            "the keychain takes at most {VALUE_BYTES} bytes; use the private store"
        );
        let encoded = BASE64_STANDARD.encode(value);
        let line = format!("add-generic-password -U {} -w {ENCODED}{encoded}\n", item(name));
        // In this mode the status says nothing, and a complaint could quote the line.
        let _ = self.run("-i", line.as_bytes());
        let is_stored = self.read(name)?.as_deref() == Some(value);
        ensure!(
            is_stored,
            "the keychain did not take the value; unlock it, or use the private store"
        );
        Ok(())
    }

    /// Deletes a value, and returns whether there was one.
    pub fn remove(&self, name: &Name) -> Result<bool> {
        Ok(self.run(&format!("delete-generic-password {}", item(name)), b"")?.is_some())
    }

    /// Gives the command's output, or `None` if there is no such item.
    fn run(&self, words: &str, input: &[u8]) -> Result<Option<Vec<u8>>> {
        let outcome = program::run(Command::new(self.0).args(words.split(' ')), input);
        let outcome =
            outcome.with_context(|| format!("the keychain is not available: {}", self.0))?;
        match outcome.status.code() {
            Some(0) => Ok(Some(outcome.output)),
            Some(NO_SUCH_ITEM) => Ok(None),
            _ => bail!(
                "the keychain is not available: {}; `security unlock-keychain` unlocks it",
                excerpt(&outcome.complaint)
            ),
        }
    }
}

/// A name holds no space and no quote, so it stays one word.
fn item(name: &Name) -> String {
    format!("-s mcp-confine -a {name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps one item in a file beside itself, and records its arguments.
    const SECURITY: &str = r#"#!/bin/sh
        echo "$*" >>"$0.argv"
        [ ! -e "$0.locked" ] || { echo 'User interaction is not allowed.' >&2; exit 36; }
        case $1 in
            -i) read -r line; echo "${line##* -w }" >"$0.item" ;;
            find-generic-password) cat "$0.item" || exit 44 ;;
            delete-generic-password) rm "$0.item" || exit 44 ;;
        esac"#;

    #[test]
    fn a_value_comes_back_whole_and_is_never_an_argument() {
        let folder = tempfile::tempdir().unwrap();
        let path = format!("{}/security", folder.path().display());
        let install = ["-c", "printf %s \"$1\" >\"$0\" && chmod +x \"$0\"", &path, SECURITY];
        assert!(Command::new("sh").args(install).status().unwrap().success());
        let (keychain, name) = (Keychain(&path), "tide-key".parse().unwrap());
        assert_eq!(keychain.read(&name).unwrap(), None);
        for value in [&b"a \"b\"\n-w 'c' \\ \xff"[..], &[b'x'; VALUE_BYTES]] {
            keychain.write(&name, value).unwrap();
            assert_eq!(keychain.read(&name).unwrap().unwrap(), value);
        }
        assert!(keychain.write(&name, &[b'x'; VALUE_BYTES + 1]).is_err());
        let argv = std::fs::read_to_string(format!("{path}.argv")).unwrap();
        let find = "find-generic-password -s mcp-confine -a tide-key -w";
        assert!(argv.lines().all(|line| ["-i", find].contains(&line)), "{argv}");
        assert_eq!([(); 2].map(|()| keychain.remove(&name).unwrap()), [true, false]);

        std::fs::write(format!("{path}.locked"), "").unwrap();
        let refusal = keychain.write(&name, b"x").unwrap_err().to_string();
        assert!(refusal.contains("not allowed") && refusal.contains("unlock"), "{refusal}");
    }
}
