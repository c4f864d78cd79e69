//! The profile in `~/.aws` that an entry names or relies on. No sandbox sees that folder.

use std::collections::BTreeMap;

use anyhow::Result;

use super::keys::is_key;
use super::{Draft, ImportedKey, Origin, Scope};
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::policy::config::{OnUnlisted, Position};
use crate::tools::import::foreign::Variables;

const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const SECRETS: [&str; 2] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const OTHER_FILES: [&str; 2] = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];

struct Profile {
    name: String,
    /// With names in capitals, which makes a key's name that of its variable.
    settings: BTreeMap<String, String>,
}

/// Replaces `AWS_PROFILE` with the keys and the region of that one profile. The entry's own win.
pub fn inline_profile(draft: &mut Draft, env: &mut Variables, scope: &Scope) -> Result<()> {
    let name = env.get("AWS_PROFILE").and_then(|it| scope.expand_plain(it, &mut vec![]).ok());
    let Some(name) = name.filter(|_| !OTHER_FILES.iter().any(|it| env.contains_key(*it))) else {
        return Ok(());
    };
    let mut profile = Profile::read(name, scope)?;
    if !env.contains_key(SECRETS[0]) {
        if let Some(why) = profile.obstacle(scope) {
            draft.notes.push(why);
            return Ok(());
        }
        let keys = [KEY_ID].into_iter().chain(SECRETS);
        env.extend(keys.filter_map(|it| profile.settings.remove_entry(it)));
        let name = excerpt(&profile.name);
        draft.notes.push(format!("it gets a copy of the keys of your AWS profile `{name}`"));
    }
    profile.set_region(env);
    env.remove("AWS_PROFILE");
    Ok(())
}

/// Offers the default profile to a server that seems to be for AWS and names no keys.
///
/// That is a guess, so it grants nothing: the server gets stand-ins and has no host, and the user
/// is asked before a key goes anywhere.
pub fn offer_default_profile(draft: &mut Draft, scope: &Scope) -> Result<()> {
    let Draft { entry, package, image, .. } = &*draft;
    let variables: Vec<_> =
        entry.env.keys().chain(draft.key_variables()).map(String::as_str).collect();
    let mut words = package.iter().flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_for_aws = variables.iter().any(|name| name.starts_with("AWS_"))
        || words.any(|word| ["aws", "awslabs"].contains(&word));
    let chooses = |name: &&str| {
        [KEY_ID, SECRETS[0], "AWS_PROFILE"].contains(name) || OTHER_FILES.contains(name)
    };
    if !is_for_aws
        || variables.iter().any(chooses)
        || entry.args.iter().any(|word| word.starts_with('-') && word.contains("profile"))
        || image.is_some()
        || draft.profile().is_some()
        || entry.on_unlisted != OnUnlisted::Ask
        || !entry.network.is_none()
    {
        return Ok(());
    }
    // The entry does not name these files, so a fault in them must not stop its import.
    let profile = Profile::read("default".to_owned(), scope).inspect_err(|error| {
        draft.notes.push(format!("your default AWS profile is left out: {error:#}"));
    });
    let Some(mut profile) = profile.ok().filter(|it| !it.settings.is_empty()) else {
        return Ok(());
    };
    if let Some(why) = profile.obstacle(scope) {
        draft.notes.push(why);
        return Ok(());
    }
    let names = [KEY_ID].into_iter().chain(SECRETS);
    for (name, value) in names.filter_map(|it| profile.settings.remove_entry(it)) {
        if name == KEY_ID && !is_key(&name, &value, scope) {
            draft.entry.env.insert(name, value);
        } else {
            let origin = Origin::Offered(value.into());
            draft.keys.push(ImportedKey { position: Position::Env(name), origin });
        }
    }
    profile.set_region(&mut draft.entry.env);
    draft.notes.push(
        "it names no AWS keys, so it is offered stand-ins for those of your profile `default`; \
         you are asked before they go to any host"
            .to_owned(),
    );
    Ok(())
}

impl Profile {
    fn read(name: String, scope: &Scope) -> Result<Self> {
        let mut settings = BTreeMap::new();
        // The config may spell the default profile's heading either way.
        let short = (name == "default").then_some((".aws/config", ""));
        for (file, prefix) in
            short.into_iter().chain([(".aws/config", "profile "), (".aws/credentials", "")])
        {
            let text = files::read_text(&scope.home.join(file), input_limits::CONFIG_BYTES)?;
            settings.extend(section(&text.unwrap_or_default(), &format!("{prefix}{name}")));
        }
        Ok(Self { name, settings })
    }

    /// Why its keys are not copied, and what to do instead.
    fn obstacle(&self, scope: &Scope) -> Option<String> {
        // The keys beside a role are those of another identity, which may be allowed more.
        let has_keys =
            self.settings.contains_key(SECRETS[0]) && !self.settings.contains_key("ROLE_ARN");
        let why = match (has_keys, scope.may_be_anyones) {
            (false, _) => "has no keys to copy",
            (true, true) => {
                "is not copied for a project's or a plugin's file, which may be anyone's"
            }
            (true, false) => return None,
        };
        Some(format!(
            "it cannot see ~/.aws, and the profile `{}` {why}; in place of a profile, give it what \
             `aws configure export-credentials --format env` prints",
            excerpt(&self.name)
        ))
    }

    fn set_region(&self, env: &mut Variables) {
        // Python's SDK reads only the second of these, and JavaScript's only the first.
        let names = ["AWS_REGION", "AWS_DEFAULT_REGION"];
        let own = names.iter().find_map(|name| env.get(*name));
        if let Some(region) = own.or(self.settings.get("REGION")).cloned() {
            for name in names {
                env.entry(name.to_owned()).or_insert(region.clone());
            }
        }
    }
}

/// The settings under `[heading]` in an INI file.
fn section(text: &str, heading: &str) -> Vec<(String, String)> {
    let heading_of =
        |line: &str| Some(line.trim().strip_prefix('[')?.split_once(']')?.0.trim().to_owned());
    let lines = text.lines().skip_while(|line| heading_of(line).as_deref() != Some(heading));
    let lines = lines.skip(1).take_while(|line| heading_of(line).is_none());
    let settings = lines.filter_map(|line| line.split_once('='));
    // No key or region has a space, so what follows one is a comment.
    let word =
        |value: &str| Some(value.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned());
    settings.filter_map(|(name, value)| Some((name.trim().to_uppercase(), word(value)?))).collect()
}
