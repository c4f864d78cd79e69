//! A client's entry, read from any dialect into one form.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::file::launch_of;
use crate::base::text::excerpt;

pub type Variables = BTreeMap<String, String>;

/// The launch keys that are read from an entry of each kind. Any other is reported as left out.
const OF_BOTH: [&str; 3] = ["type", "transport", "transportType"];
const OF_LOCAL: [&str; 7] = ["command", "args", "env", "environment", "env_vars", "envFile", "cwd"];
#[rustfmt::skip]
const OF_REMOTE: [&str; 13] = [
    "url", "httpUrl", "serverUrl", "headers", "http_headers", "env_http_headers", "bearer_token",
    "bearer_token_env_var", "env", "oauth", "auth", "oauth_resource", "scopes",
];

/// A client's entry, with placeholders such as `${env:V}` not yet expanded.
#[derive(Default)]
pub struct Foreign {
    pub url: Option<String>,
    pub headers: Variables,
    pub words: Vec<String>,
    pub env: Variables,
    pub env_file: Option<String>,
    /// The flags of `mcp-bind login` that its OAuth settings stand for.
    pub login_flags: Vec<String>,
    /// The launch keys that have no counterpart, and go when it is wrapped.
    pub left_out: Vec<String>,
}

impl Foreign {
    pub fn read(entry: &Value) -> Result<Self> {
        ensure!(entry.is_object(), "its entry is not an object");
        let kind = first(entry, &["type", "transport", "transportType"]).and_then(Value::as_str);
        let kind = kind.unwrap_or_default().to_lowercase().replace(['-', '_', ' '], "");
        let url = text_at(entry, &["httpUrl", "url", "serverUrl"])?;
        let has_command = first(entry, &["command"]).is_some();
        match (kind.as_str(), url) {
            ("", Some(_)) if has_command => {
                bail!("it has both a `command` and a URL, and no `type` that says which counts")
            }
            ("" | "http" | "sse" | "streamablehttp" | "streamable" | "remote", Some(url)) => {
                Self::remote(entry, url)
            }
            ("" | "stdio" | "local", _) if has_command => Self::local(entry),
            ("", None) if entry.get("settings").is_some() => {
                bail!("an extension of the client starts it; use `mcp-trust add` for its package")
            }
            (_, None) if !has_command => bail!("it has neither a `command` nor a `url`"),
            (other, _) => bail!("its transport `{}` is unknown or does not fit", excerpt(other)),
        }
    }

    fn remote(entry: &Value, url: String) -> Result<Self> {
        ensure!(
            first(entry, &["headersHelper", "http_headers_helper"]).is_none(),
            "a program makes its headers; write a [[credential]] with a `command` for it"
        );
        let mut headers = map_at(entry, &["http_headers"])?;
        headers.extend(map_at(entry, &["headers"])?);
        for (header, variable) in map_at(entry, &["env_http_headers"])? {
            headers.insert(header, reference(&variable));
        }
        let variable = text_at(entry, &["bearer_token_env_var"])?;
        let literal = text_at(entry, &["bearer_token"])?;
        if let Some(token) = variable.as_deref().map(reference).or(literal) {
            headers.insert("Authorization".to_owned(), format!("Bearer {token}"));
        }
        let (env, left_out) = (map_at(entry, &["env"])?, keys_beyond(entry, &OF_REMOTE));
        let mut remote = Self { url: Some(url), headers, env, left_out, ..Self::default() };
        remote.read_login(entry);
        Ok(remote)
    }

    /// Each client has its own names for the settings of a login.
    fn read_login(&mut self, entry: &Value) {
        let top = ["scopes", "oauth_resource"].map(|key| (key.to_owned(), key, &entry[key]));
        let nested = ["oauth", "auth"].into_iter().flat_map(|holder| {
            let fields = entry[holder].as_object().into_iter().flatten();
            fields.map(move |(key, value)| (format!("{holder}.{key}"), key.as_str(), value))
        });
        for (shown, key, value) in nested.chain(top).filter(|(.., value)| !value.is_null()) {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let text = values.iter().filter_map(plain).collect::<Vec<_>>().join(" ");
            let mut add = |flag: &str, value: &str| {
                self.login_flags.extend([flag.to_owned(), value.to_owned()]);
            };
            match key.to_lowercase().replace('_', "").as_str() {
                "enabled" => {}
                "clientid" => add("--client-id", &text),
                "clientsecret" => add("--client-secret-file", "FILE"),
                "scope" | "scopes" => text.split_whitespace().for_each(|it| add("--scope", it)),
                "redirecturi" => add("--redirect-uri", &text),
                "callbackport" => {
                    add("--redirect-uri", &format!("http://localhost:{text}/callback"))
                }
                "resource" | "oauthresource" => add("--login-param", &format!("resource={text}")),
                _ => self.left_out.push(shown),
            }
        }
        self.left_out.extend(entry["auth"].is_string().then(|| "auth".to_owned()));
    }

    fn local(entry: &Value) -> Result<Self> {
        let command = &entry["command"];
        // Zed used to nest these three.
        let (holder, key) =
            if command.is_object() { (command, "path") } else { (entry, "command") };
        let mut words = match &holder[key] {
            Value::String(line) => split(line.trim())?,
            _ => list_at(holder, key)?,
        };
        ensure!(words.first().is_some_and(|word| !word.is_empty()), "its `command` is empty");
        words.extend(list_at(holder, "args")?);
        let mut env = map_at(holder, &["env"])?;
        env.extend(map_at(holder, &["environment"])?);
        for item in entry["env_vars"].as_array().into_iter().flatten() {
            let variable = item.as_str().or(item["name"].as_str());
            let variable = variable.context("its `env_vars` is not a list of names")?;
            env.entry(variable.to_owned()).or_insert(reference(variable));
        }
        let env_file = text_at(entry, &["envFile"])?;
        text_at(entry, &["cwd"])?;
        let left_out = keys_beyond(entry, &OF_LOCAL);
        Ok(Self { words, env, env_file, left_out, ..Self::default() })
    }
}

/// The entry's launch keys that say something, and are not among those that are `read`.
fn keys_beyond(entry: &Value, read: &[&str]) -> Vec<String> {
    let is_empty =
        |value: &Value| ["null", "false", "\"\"", "[]", "{}"].contains(&&*value.to_string());
    let set = launch_of(entry).into_iter().filter(|(_, value)| !is_empty(value));
    let keys = set.map(|(key, _)| key);
    keys.filter(|key| !read.iter().chain(&OF_BOTH).any(|known| known == key)).collect()
}

/// The placeholder for a variable, in the one syntax to which every dialect is converted.
pub fn reference(variable: &str) -> String {
    format!("${{env:{variable}}}")
}

/// Splits a `command` into words, unless it is a path with spaces in it.
fn split(line: &str) -> Result<Vec<String>> {
    let Some((first, _)) = line.split_once(char::is_whitespace) else {
        return Ok(vec![line.to_owned()]);
    };
    let starts_with_program =
        !first.contains('/') || first.starts_with(['"', '\'']) || Path::new(first).is_file();
    if Path::new(line).is_file() || !starts_with_program {
        return Ok(vec![line.to_owned()]);
    }
    shlex::split(line).context("its `command` has an unclosed quote")
}

/// The first of `keys` that is set. Clients write `null` or `""` for one that is not.
fn first<'a>(entry: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().map(|key| &entry[key]).find(|value| !value.is_null() && *value != "")
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn text_at(entry: &Value, keys: &[&str]) -> Result<Option<String>> {
    let text = |value: &Value| Some(value.as_str()?.trim().to_owned());
    let wrong = || format!("its `{}` is not a string", keys.join("` or `"));
    first(entry, keys).map(|value| text(value).with_context(wrong)).transpose()
}

fn list_at(entry: &Value, key: &str) -> Result<Vec<String>> {
    let Some(value) = first(entry, &[key]) else { return Ok(Vec::new()) };
    let words = value.as_array().and_then(|items| items.iter().map(plain).collect());
    words.with_context(|| format!("its `{key}` is not a list of strings"))
}

fn map_at(entry: &Value, keys: &[&str]) -> Result<Variables> {
    let Some(value) = first(entry, keys) else { return Ok(Variables::new()) };
    let pairs = value.as_object().and_then(|fields| {
        let set = fields.iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Some((name.clone(), plain(value)?))).collect()
    });
    pairs.with_context(|| format!("its `{}` does not map names to strings", keys[0]))
}
