//! Telling keys from plain values, and keeping them out of the config.

use anyhow::Result;

use super::{Draft, ImportedKey, Origin, Scope};
use crate::base::secrets::{keys_in_url, looks_like_key, names_a_secret, with_option_names};
use crate::policy::config::{CredentialSource, Position, references};
use crate::tools::catalog::Profile;
use crate::tools::import::placeholders::{self, Piece};

/// Whether `text`, the value of the variable, header, parameter or option `name`, is a secret.
///
/// Unlike the config's own rule, this includes short passwords, since storing a value needlessly
/// does no harm.
pub fn is_key(name: &str, text: &str, scope: &Scope) -> bool {
    let is_setting = ["", "true", "false", "none", "0", "1"].contains(&&*text.to_lowercase())
        || (text.starts_with(['/', '~', '.']) && scope.locate(text).exists())
        || matches!(scope.pieces(text)[..], [(Piece::Home | Piece::Workspace, _), ..]);
    let ends_as_a_secret = |name: &str| name.rsplit(['_', '-']).next().is_some_and(names_a_secret);
    let mut parameters = text.split(['?', '&', ';', ' ']).filter_map(|it| it.split_once('='));
    (ends_as_a_secret(name) && !is_setting)
        || parameters.any(|(name, _)| ends_as_a_secret(name))
        || scope.refers_to_a_secret(text)
        || looks_like_key(name, text)
}

impl Draft {
    /// Adds a key. If the whole value is a placeholder, it stays a reference and is not stored.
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
        self.keys.push(ImportedKey { position, origin, stand_in: false });
        Ok(())
    }

    pub(super) fn fill_variable(
        &mut self,
        name: &str,
        text: &str,
        known: Option<&Profile>,
        scope: &Scope,
    ) -> Result<()> {
        let known = known.and_then(|profile| profile.keys.get(name));
        if is_key(name, text, scope) {
            self.add_key(format!("env:{name}").parse()?, text, scope)?;
            self.keys
                .last_mut()
                .into_iter()
                .for_each(|key| key.stand_in = known.is_some_and(|it| it.stand_in));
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
            let value = self.take_keys(name, value, scope)?;
            self.entry.args.push(option + &value);
        }
        Ok(())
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
