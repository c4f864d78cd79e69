//! An entry's `AWS_PROFILE`, which names a part of `~/.aws`. No sandbox sees that folder.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Draft, Scope};
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::tools::import::foreign::Variables;

/// A profile's keys. Each has a variable of the same name in capitals.
const KEYS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
const OTHER_FILES: [&str; 2] = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];

/// Replaces `AWS_PROFILE` with the keys and the region of that one profile. The entry's own win.
pub fn inline_profile(draft: &mut Draft, env: &mut Variables, scope: &Scope) -> Result<()> {
    let profile = env.get("AWS_PROFILE").and_then(|it| scope.expand_plain(it, &mut vec![]).ok());
    let Some(profile) = profile.filter(|_| !OTHER_FILES.iter().any(|it| env.contains_key(*it)))
    else {
        return Ok(());
    };
    let mut settings = BTreeMap::new();
    // The config may spell the default profile's heading either way.
    let short = (profile == "default").then_some((".aws/config", ""));
    for (file, prefix) in
        short.into_iter().chain([(".aws/config", "profile "), (".aws/credentials", "")])
    {
        let text = files::read_text(&scope.home.join(file), input_limits::CONFIG_BYTES)?;
        settings.extend(section(&text.unwrap_or_default(), &format!("{prefix}{profile}")));
    }
    let profile = excerpt(&profile);
    if !env.contains_key("AWS_SECRET_ACCESS_KEY") {
        // The keys beside a role are those of another identity, which may be allowed more.
        let has_keys =
            settings.contains_key("aws_secret_access_key") && !settings.contains_key("role_arn");
        if scope.is_of_a_project || !has_keys {
            let why = match has_keys {
                true => "is not copied for a project's file, which may be anyone's",
                false => "has no keys to copy",
            };
            draft.notes.push(format!(
                "it cannot see ~/.aws, and the profile `{profile}` {why}; in place of \
                 AWS_PROFILE, give it what `aws configure export-credentials --format env` prints"
            ));
            return Ok(());
        }
        env.extend(KEYS.iter().filter_map(|it| Some((it.to_uppercase(), settings.remove(*it)?))));
        draft.notes.push(format!("it gets a copy of the keys of your AWS profile `{profile}`"));
    }
    // Python's SDK reads only the second of these, and JavaScript's only the first.
    let regions = ["AWS_REGION", "AWS_DEFAULT_REGION"];
    let own = regions.iter().find_map(|name| env.get(*name).cloned());
    if let Some(region) = own.or(settings.remove("region")) {
        for name in regions {
            env.entry(name.to_owned()).or_insert(region.clone());
        }
    }
    env.remove("AWS_PROFILE");
    Ok(())
}

/// The settings under `[heading]` in an INI file.
fn section(text: &str, heading: &str) -> Vec<(String, String)> {
    let heading_of =
        |line: &str| Some(line.trim().strip_prefix('[')?.split_once(']')?.0.trim().to_owned());
    let lines = text.lines().skip_while(|line| heading_of(line).as_deref() != Some(heading));
    let lines = lines.skip(1).take_while(|line| heading_of(line).is_none());
    let settings = lines.filter_map(|line| line.split_once('='));
    settings.map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned())).collect()
}
