//! Taking the keys out of a new entry's arguments and URLs, and leaving references in their place.

use anyhow::Result;
use secrecy::SecretString;

use crate::base::places::Places;
use crate::base::secrets::{keys_in_url, looks_like_key, with_option_names};
use crate::enforce::credentials;
use crate::policy::config::{Config, Entry, Name, references};

/// Changes the entry, and gives each key that it held with the name that it is to be stored under.
pub fn take_keys(
    entry: &mut Entry,
    config: &Config,
    places: &Places,
) -> Result<Vec<(Name, SecretString)>> {
    let (mut taken, stem) = (Vec::<(Name, SecretString)>::new(), format!("{}-key", entry.name));
    let mut refer_to = |value: String| -> Result<String> {
        let value = SecretString::from(value);
        let name = credentials::free_name(&stem, |name| {
            taken.iter().any(|(other, _)| other == name)
                || credentials::is_taken(places, config, name, Some(&value))
        })?;
        let reference = references::to(&name);
        taken.push((name, value));
        Ok(reference)
    };
    let is_key = |name: &str, value: &str| looks_like_key(name, &references::without(value));
    let mut take = |word: &mut String, option: Option<(&str, usize)>| -> Result<()> {
        for (place, value) in keys_in_url(word, is_key).into_iter().rev() {
            if references::find(&value).next().is_none() {
                word.replace_range(place, &refer_to(value)?);
            }
        }
        if let Some((option, start)) = option
            && word.get(start..).is_some_and(|value| is_key(option, value))
            && references::find(word).next().is_none()
        {
            let reference = refer_to(word.split_off(start))?;
            *word += &reference;
        }
        Ok(())
    };

    // A reference works only in `args`, so a key in `command` goes there with its option.
    let keyed = with_option_names(&entry.command).position(|(option, value)| is_key(option, value));
    if let Some(at @ 1..) = keyed {
        let follows_option =
            at > 1 && entry.command[at - 1].starts_with('-') && !entry.command[at].starts_with('-');
        entry.args.splice(..0, entry.command.split_off(at - usize::from(follows_option)));
    }
    let written = entry.args.clone();
    for (word, (option, value)) in entry.args.iter_mut().zip(with_option_names(&written)) {
        let start = word.len() - value.len();
        take(word, Some((option, start)))?;
    }
    entry.env.values_mut().try_for_each(|value| take(value, None))?;
    // A remote server's user name and password are refused later, with the way to send them.
    if let Some(url) = entry.url.as_mut().filter(|url| !url.authority().contains('@')) {
        let mut text = url.to_string();
        take(&mut text, None)?;
        *url = text.parse()?;
    }
    Ok(taken)
}
