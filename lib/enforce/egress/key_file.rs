//! The files that `mcp-run` makes for a server that reads its keys from one.

use std::ffi::OsStr;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};

use crate::policy::config::{Credential, CredentialSource, CredentialUse, Entry, Name, Position};

/// Its path goes at `position`, in place of the credential `name`.
pub struct KeyFile {
    pub name: Name,
    pub position: Position,
    pub file_name: String,
    pub content: SecretString,
}

impl KeyFile {
    pub fn new(used: CredentialUse, credential: &Credential, value: &str) -> Self {
        // Some libraries tell a file's format by its ending.
        let ending = match &credential.source {
            Some(CredentialSource::File(path)) => {
                Path::new(path).extension().and_then(OsStr::to_str)
            }
            _ => None,
        };
        let ending =
            ending.filter(|it| it.len() <= 8 && it.bytes().all(|it| it.is_ascii_alphanumeric()));
        let file_name = format!("key-{}.{}", used.name, ending.unwrap_or("key"));
        // Reading the value dropped its last line ending, which a PEM file needs.
        let content = format!("{value}{}", if value.contains('\n') { "\n" } else { "" }).into();
        Self { name: used.name, position: used.position, file_name, content }
    }

    /// A profile of the AWS stand-ins among `variables`, since an SDK that is asked for a profile
    /// by name reads no variable. `None` if the server holds a real one, or has files of its own.
    pub fn aws_profile(entry: &Entry, variables: &[(String, SecretString)]) -> Option<Self> {
        const KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        const FILE: &str = "AWS_SHARED_CREDENTIALS_FILE";
        let uses = entry.credential_uses();
        let at = |name: &str| uses.iter().find(|it| it.position == Position::Env(name.to_owned()));
        let is_held = |name: &&str| {
            at(name).is_some_and(|it| !it.stand_in)
                || entry.env.get(*name).is_some_and(|it| it.contains("${"))
        };
        if [FILE, "AWS_CONFIG_FILE"].iter().any(|it| entry.has_variable(it))
            || KEYS.iter().any(is_held)
        {
            return None;
        }
        let secret = at(KEYS[1])?;
        let line = |name: &&str| {
            let given = variables.iter().find(|(variable, _)| variable == name);
            let value = given
                .map(|it| it.1.expose_secret())
                .or(entry.env.get(*name).map(String::as_str))?;
            Some(format!("{} = {value}\n", name.to_lowercase()))
        };
        let profile = entry.env.get("AWS_PROFILE").map_or("default", String::as_str);
        Some(Self {
            name: secret.name.clone(),
            position: Position::Env(FILE.to_owned()),
            file_name: "aws-credentials".to_owned(),
            content: format!("[{profile}]\n{}", String::from_iter(KEYS.iter().filter_map(line)))
                .into(),
        })
    }
}
