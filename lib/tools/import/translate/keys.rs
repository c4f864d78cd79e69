//! Telling keys from plain values, and keeping them out of the config.

use anyhow::Result;
use url::Url;

use super::local::spell;
use super::mounts::names_an_output;
use super::{Draft, ImportedKey, Origin, Scope, key_file};
use crate::base::secrets::{
    ends_as_a_secret, is_plain_setting, keys_in_url, looks_like_key, looks_random,
    with_option_names,
};
use crate::policy::config::{CredentialSource, Position, is_variable_name, references};
use crate::tools::import::placeholders::{self, Piece};

/// Whether `text`, the value of the variable, header, parameter or option `name`, is a secret.
///
/// Unlike the config's own rule, this includes short passwords, since storing a value needlessly
/// does no harm.
pub fn is_key(name: &str, text: &str, scope: &Scope) -> bool {
    let is_path = (text.starts_with(['/', '~', '.']) && scope.locate(text).exists())
        || matches!(
            scope.pieces(text)[..],
            [(Piece::Home | Piece::Workspace | Piece::Plugin, _), ..]
        );
    let is_named = |(name, value)| ends_as_a_secret(name) && !is_plain_setting(name, value);
    let mut parameters = text.split(['?', '&', ';', ' ']).filter_map(|it| it.split_once('='));
    let is_webhook = name.to_lowercase().contains("webhook") && text.contains("://");
    (!is_path && is_named((name, text)))
        || parameters.any(is_named)
        || is_webhook
        || scope.refers_to_a_secret(text)
        || looks_like_key(name, text)
        || (!is_path && looks_random(name, text) && !scope.locate(text).exists())
}

/// The variable in `$NAME` or `%NAME%`, which some clients pass on as it is. No key looks like that.
fn unexpanded_variable(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$').or_else(|| text.strip_prefix('%')?.strip_suffix('%'))?;
    (is_variable_name(name) && name.contains('_') && name == name.to_uppercase()).then_some(name)
}

/// Whether the text was left as a README has it, as in `<your-key>` or `YOUR_API_KEY`.
fn is_example(text: &str) -> bool {
    ["<", "{{", "your_", "your-", "your "].iter().any(|it| text.to_lowercase().starts_with(it))
}

impl Draft {
    /// Adds a key. If the whole value is a placeholder, it stays a reference and is not stored.
    pub(super) fn add_key(&mut self, position: Position, text: &str, scope: &Scope) -> Result<()> {
        let variable = |name: String| Origin::Reference(CredentialSource::Env(name));
        let origin = match scope.pieces(text)[..] {
            [(Piece::Variable { name, .. }, _)] => variable(name.to_owned()),
            [(Piece::Input(id), _)] => variable(placeholders::variable_for_input(id)),
            [(Piece::File(path), _)] => {
                let beside = Scope { workspace: scope.config_folder.clone(), ..scope.clone() };
                let path = beside.locate(path).display().to_string();
                Origin::Reference(CredentialSource::File(path))
            }
            _ => match unexpanded_variable(text) {
                Some(name) => variable(name.to_owned()),
                None => Origin::Literal(scope.expand(text, &mut self.notes)?.into()),
            },
        };
        if is_example(text) {
            self.notes.push(format!(
                "its key at {position} looks like an example; `mcp-bind set` stores the real one"
            ));
        }
        self.keys.push(ImportedKey { position, origin });
        Ok(())
    }

    pub(super) fn fill_variable(&mut self, name: &str, text: &str, scope: &Scope) -> Result<()> {
        // Only the password of a web address is the key, so that it can have a stand-in.
        let is_web_login = |url: Url| url.scheme().starts_with("http") && url.password().is_some();
        if let Some(origin) = self.key_file(name, text, scope)? {
            self.keys.push(ImportedKey { position: format!("env:{name}").parse()?, origin });
        } else if text.parse().is_ok_and(is_web_login) {
            let value = self.take_keys("", text, scope)?;
            self.entry.env.insert(name.to_owned(), value);
        } else if is_key(name, text, scope) {
            self.add_key(format!("env:{name}").parse()?, text, scope)?;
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
        for (word, (name, value)) in args.iter().zip(with_option_names(args)) {
            let option = scope.expand_plain(&word[..word.len() - value.len()], &mut self.notes)?;
            let value = match self.key_file(name, value, scope)? {
                Some(origin) => {
                    self.keys.push(ImportedKey { position: Position::Inline, origin });
                    references::to(self.keys.len() - 1)
                }
                None => self.take_keys(name, value, scope)?,
            };
            self.entry.args.push(option + &value);
        }
        Ok(())
    }

    /// A container's paths are its own, and a server that may reach any host can hold no key.
    fn key_file(&self, name: &str, text: &str, scope: &Scope) -> Result<Option<Origin>> {
        let is_public = || self.profile().is_some_and(|it| it.server.network.is_public());
        let path = key_file::find(name, names_an_output(name), text, scope)
            .filter(|_| self.image.is_none() && !is_public());
        Ok(path.as_deref().map(spell).transpose()?.map(Origin::File))
    }

    /// Expands the value of an option or a URL, with a reference in place of each key. Until
    /// admission names the key, the reference has its index in `keys`.
    pub(super) fn take_keys(&mut self, name: &str, text: &str, scope: &Scope) -> Result<String> {
        let mut keys = keys_in_url(text, |name, value| is_key(name, value, scope));
        let mut rest = text.to_owned();
        keys.iter().rev().for_each(|(place, _)| rest.replace_range(place.clone(), ""));
        if (keys.is_empty() && is_key(name, text, scope))
            || looks_like_key(name, &rest)
            || scope.refers_to_a_secret(&rest)
        {
            keys = vec![(0..text.len(), text.to_owned())];
        }
        let (mut plain, mut done) = (String::new(), 0);
        for (place, value) in keys {
            plain += &scope.expand_plain(&text[done..place.start], &mut self.notes)?;
            plain += &references::to(self.keys.len());
            self.add_key(Position::Inline, &value, scope)?;
            done = place.end;
        }
        Ok(plain + &scope.expand_plain(&text[done..], &mut self.notes)?)
    }
}
