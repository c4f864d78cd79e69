//! Telling keys from plain values among a server's variables, headers and arguments.

use super::shapes;

/// Last words of a name that describe a secret, or a login, and do not hold one.
#[rustfmt::skip]
const DESCRIBERS: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "id", "name", "type", "mode", "env", "header",
    "method", "provider", "scheme", "strategy", "flow", "source", "backend", "algorithm", "format",
    "scope", "scopes", "audience", "issuer", "domain", "host", "region", "tenant", "vault", "arn",
    "prefix", "field", "user", "username", "email", "ttl", "expiry", "timeout", "limit", "enabled",
];
/// Words that make the `key` or `token` after them a name or a number, as in `JIRA_PROJECT_KEY`.
const QUALIFIERS: &[&str] = &[
    "partition",
    "sort",
    "row",
    "cache",
    "space",
    "issue",
    "foreign",
    "tag",
    "label",
    "max",
    "use",
];
/// Last words of a name whose value identifies something, however random it looks.
#[rustfmt::skip]
const IDENTIFIERS: &[&str] = &[
    "ids", "sid", "ref", "sha", "hash", "digest", "commit", "revision", "project", "account",
    "address", "org", "workspace", "database", "folder", "bucket", "model", "version",
];

fn words_of(name: &str) -> Vec<String> {
    name.split(['_', '-', '.']).map(str::to_ascii_lowercase).collect()
}

fn is_secret_word(word: &str) -> bool {
    ["key", "pat", "pass", "passwd", "pwd", "passphrase", "auth", "authorization", "cookie"]
        .contains(&word)
        || ["token", "secret", "password", "apikey", "accesskey"]
            .iter()
            .any(|it| word.ends_with(it))
}

/// Whether a variable, header, parameter or option of this name usually holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let words = words_of(name);
    let is_qualified = |at: usize| at > 0 && QUALIFIERS.contains(&words[at - 1].as_str());
    (0..words.len()).any(|at| is_secret_word(&words[at]) && !is_qualified(at))
        && !words.iter().any(|word| word == "public")
        && !words.last().is_some_and(|last| DESCRIBERS.contains(&last.as_str()))
}

/// Whether the name's last word is the secret, so that even a short value is one.
pub fn ends_as_a_secret(name: &str) -> bool {
    names_a_secret(name) && words_of(name).last().is_some_and(|last| is_secret_word(last))
}

/// Whether the value is a switch, or the name of a choice such as `EnvironmentCredential`.
///
/// People also make passwords of words. So under a name that ends as a secret, words count as a
/// choice only for `auth`, which picks a way to log in, and for a project's key.
pub fn is_plain_setting(name: &str, value: &str) -> bool {
    const SWITCHES: [&str; 12] =
        ["", "true", "false", "none", "null", "0", "1", "yes", "no", "on", "off", "auto"];
    let (words, lower) = (words_of(name), value.to_ascii_lowercase());
    let is_short_code = value.len() <= 10 && words.ends_with(&["project".into(), "key".into()]);
    let may_be_a_choice = !ends_as_a_secret(name) || words.last().is_some_and(|it| it == "auth");
    let is_word = |word: &str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        // Each capital starts a word of three letters or more, or is part of an acronym.
        let is_whole = |tail: &str| tail.len() != 1 && tail.bytes().all(|b| b.is_ascii_lowercase());
        word.len() <= 40 && word.split(|c: char| c.is_ascii_uppercase()).all(is_whole)
    };
    let is_words = lower.bytes().filter(u8::is_ascii_digit).count() <= 2
        && value.split(['_', '-', '.', ',']).all(is_word);
    SWITCHES.contains(&lower.as_str()) || is_short_code || (may_be_a_choice && is_words)
}

/// Whether the value holds a long random word, and its name does not say that it is an identifier.
///
/// This finds keys that have no name and no well-known shape. It also takes some identifiers for
/// keys, so it is for new entries, and the config's rules do not use it.
pub fn looks_random(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let is_described = words.iter().any(|word| word == "public")
        || words.last().is_some_and(|it| [DESCRIBERS, IDENTIFIERS].concat().contains(&it.as_str()));
    let is_random = |word: &str| {
        let is_uuid = word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        // Words and version numbers seldom switch between letters and digits, or to a capital.
        let switches = word.as_bytes().windows(2).filter(|pair| {
            pair.iter().all(u8::is_ascii_alphanumeric)
                && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                    || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
        });
        // One hexadecimal key in a hundred switches too seldom for that.
        let is_hex = word.len() >= 32
            && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && word.bytes().any(|byte| byte.is_ascii_alphabetic());
        is_hex || (!is_uuid && word.len() >= 24 && switches.count() * 4 >= word.len())
    };
    // Cloud hosts have random names, which are no secret.
    let text = value
        .split_once("://")
        .map_or(value, |(_, url)| url.trim_start_matches(|c| !"/?".contains(c)));
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c));
    (!is_described || value.contains("://"))
        && !value.starts_with(['/', '~', '.'])
        && !value.contains("sha256:")
        && !value.starts_with("-----BEGIN")
        && runs.any(is_random)
}

/// Whether the value that goes by `name` should be a credential.
pub fn looks_like_key(name: &str, value: &str) -> bool {
    let has_password =
        value.contains('@') && url::Url::parse(value).is_ok_and(|url| url.password().is_some());
    let is_passphrase = value.len() >= 12
        && !value.starts_with(['/', '~', '$', '.'])
        && name.to_ascii_lowercase().ends_with("password");
    // Keys have digits or capitals. Testing that first saves most configs the search for shapes.
    has_password
        || is_passphrase
        || (shapes::is_mixed(value)
            && (is_named_key(name, value)
                || holds_named_key(value)
                || !shapes::find(value).is_empty()))
}

fn is_named_key(name: &str, value: &str) -> bool {
    let bare = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic ")).unwrap_or(value);
    let is_opaque = bare.len() >= 12
        && !bare.starts_with(['/', '~', '$', '.'])
        && !bare.contains(' ')
        && !bare.contains("://");
    names_a_secret(name) && is_opaque && shapes::is_mixed(bare) && !is_plain_setting(name, bare)
}

/// Whether the value embeds a named key, as in `Server=db;Password=…`, `Authorization: Bearer …`, a
/// query or JSON.
fn holds_named_key(value: &str) -> bool {
    value.split([';', ',', '&', '?', '{', '}']).filter_map(|part| part.split_once([':', '='])).any(
        |(name, inner)| {
            let [name, inner] = [name, inner].map(|text| text.trim_matches([' ', '"', '\'']));
            is_named_key(name, inner)
        },
    )
}

/// Each argument's value with the option that it belongs to, as `--name=value` or `--name value`.
pub fn with_option_names(args: &[String]) -> impl Iterator<Item = (&str, &str)> {
    args.iter().scan("", |option, word| {
        let named = match word.split_once('=') {
            Some((name, value)) if !name.contains(['/', ';', ' ']) => (name, value),
            _ if word.starts_with('-') => ("", word.as_str()),
            _ => (*option, word.as_str()),
        };
        let takes_value =
            word.starts_with('-') && !word.contains('=') && !word.starts_with("--no-");
        *option = if takes_value { word } else { "" };
        Some(named)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "Zq81xTb02LmQp7Vw";

    #[test]
    fn keys_are_told_by_their_name_or_by_a_name_inside_them() {
        for name in
            ["BRAVE_KEY", "DB_PASS", "MYSQL_PWD", "API_KEY_PROD", "X-Api-Key", "accessToken"]
        {
            assert!(looks_like_key(name, KEY), "{name}");
        }
        for value in [
            "Server=db;Password=KEY",
            r#"{"Authorization": "Bearer KEY"}"#,
            "https://h.test/?api_key=KEY",
        ] {
            assert!(looks_like_key("SETTINGS", &value.replace("KEY", KEY)), "{value}");
        }
        for args in ["--api-key=KEY", "--token KEY", "--db=postgres://u:KEY@db.test/x"] {
            let args: Vec<_> = args.split(' ').map(|word| word.replace("KEY", KEY)).collect();
            assert!(
                with_option_names(&args).any(|(name, value)| looks_like_key(name, value)),
                "{args:?}"
            );
        }
    }

    #[test]
    fn settings_about_keys_are_not_keys() {
        for (name, value) in [
            ("SORT_KEY", "created_at_timestamp"),
            ("KEY_FILE", "Keys/Deploy2026.pem"),
            ("MAX_TOKENS", "4096"),
            ("AUTH_PROVIDER", "https://Login.example.com"),
            ("PUBLIC_KEY", KEY),
            ("PROJECT", KEY),
            ("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential"),
            ("--auth", "AzureCliCredential"),
            ("AUTH_METHOD", "OAuth2ClientCredentials"),
            ("PARTITION_KEY", "CustomerNumber2"),
        ] {
            assert!(!looks_like_key(name, value), "{name}");
        }
    }
}
