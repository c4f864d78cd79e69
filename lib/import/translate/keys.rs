//! Telling keys from plain values, and keeping them out of the config.

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde_json::{Map, Value};

use super::known::Known;
use super::{Draft, Scope};
use crate::config::{CredentialSource, Position};
use crate::import::placeholders::{self, Piece};
use crate::secrets::shapes;

#[rustfmt::skip]
const SECRET_WORDS: [&str; 9] =
    ["key", "pat", "pass", "passwd", "pwd", "auth", "authorization", "cookie", "credentials"];
const SECRET_ENDINGS: [&str; 5] = ["token", "secret", "password", "passphrase", "apikey"];

pub struct Key {
    pub position: Position,
    pub origin: Origin,
    pub stand_in: bool,
}

pub enum Origin {
    /// It was in the client's file, and goes into the store.
    Literal(SecretString),
    Reference(CredentialSource),
}

/// Wider than the config's own rule, since a value that is stored needlessly does no harm.
pub fn names_a_secret(name: &str) -> bool {
    name.rsplit(['_', '-']).next().is_some_and(is_secret_word)
}

fn is_secret_word(word: &str) -> bool {
    let word = word.to_lowercase();
    SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
}

/// `text` is the value of the variable, header, parameter or option `name`.
pub fn is_key(name: &str, text: &str, scope: &Scope) -> bool {
    let is_setting = ["", "true", "false", "none", "0", "1"].contains(&&*text.to_lowercase())
        || (text.starts_with(['/', '~', '.']) && scope.locate(text).exists())
        || matches!(scope.pieces(text)[..], [(Piece::Home | Piece::Workspace, _), ..]);
    // API_KEY_PROD holds a key, and AUTH_MODE or TOKEN_URL does not.
    let is_opaque = text.len() >= 12 && !text.contains([' ', ':', '.']);
    let is_named =
        names_a_secret(name) || (is_opaque && name.split(['_', '-']).any(is_secret_word));
    (is_named && !is_setting)
        || scope.refers_to_a_secret(text)
        || shapes::looks_like_key(name, text)
        || has_a_key_inside(text)
}

/// As a parameter of a URL or a connection string, a member of a JSON object, or a header written out.
fn has_a_key_inside(text: &str) -> bool {
    let mut parameters = text.split(['?', '&', ';', ' ']).filter_map(|it| it.split_once('='));
    let in_object = |object: Map<String, Value>| {
        object.iter().any(|(name, value)| names_a_secret(name) && value.is_string())
    };
    text.contains("Bearer ")
        || text.contains(": Basic ")
        || parameters.any(|(name, _)| names_a_secret(name))
        || serde_json::from_str(text).is_ok_and(in_object)
}

impl Draft {
    /// A placeholder that is the whole value stays a reference.
    pub(super) fn add_key(&mut self, position: Position, text: &str, scope: &Scope) -> Result<()> {
        let variable = |name: String| Origin::Reference(CredentialSource::Env(name));
        let origin = match scope.pieces(text)[..] {
            [(Piece::Variable { name, .. }, _)] => variable(name.to_owned()),
            [(Piece::Input(id), _)] => variable(placeholders::variable_for_input(id)),
            [(Piece::File(path), _)] => {
                let path = scope.locate(path).display().to_string();
                Origin::Reference(CredentialSource::File(path))
            }
            _ => Origin::Literal(scope.expand(text, &mut self.notes)?.into()),
        };
        self.keys.push(Key { position, origin, stand_in: false });
        Ok(())
    }

    pub(super) fn fill_variable(
        &mut self,
        name: &str,
        text: &str,
        known: Known,
        scope: &Scope,
    ) -> Result<()> {
        if is_key(name, text, scope) {
            self.add_key(format!("env:{name}").parse()?, text, scope)?;
            self.keys.last_mut().into_iter().for_each(|key| key.stand_in = known.stand_in == name);
        } else if let [(Piece::Variable { name: unset, default: None }, _)] = scope.pieces(text)[..]
            && std::env::var_os(unset).is_none()
        {
            self.notes.push(format!("{name} is left out, since {unset} is not set"));
        } else {
            let value = scope.expand_plain(text, &mut self.notes)?;
            self.entry.env.insert(name.to_owned(), value);
        }
        Ok(())
    }

    pub(super) fn fill_args(&mut self, args: &[String], scope: &Scope) -> Result<()> {
        let mut option = "";
        for word in args {
            let (name, value) = match word.split_once('=') {
                Some((name, value)) if !name.contains(['/', '{', ' ']) => (name, value),
                _ if word.starts_with('-') => ("", word.as_str()),
                _ => (option, word.as_str()),
            };
            let expanded = scope.expand_plain(word, &mut self.notes)?;
            ensure!(
                !is_key(name, value, scope),
                "an argument holds a key or password, which every process could read; \
                 pass it in a variable, if the server takes one"
            );
            self.entry.args.push(expanded);
            let takes_value = word.starts_with('-') && !word.contains('=');
            option = if takes_value && !word.starts_with("--no-") { word } else { "" };
        }
        Ok(())
    }
}
