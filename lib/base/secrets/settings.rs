//! Telling keys from plain values among a server's variables, headers and arguments.

use super::shapes;

/// Whether a variable, header, parameter or option of this name usually holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let describes_one = [
        "file", "path", "dir", "url", "uri", "endpoint", "id", "name", "type", "mode", "env",
        "header",
    ];
    let is_secret = |word: &&str| {
        ["key", "pat", "pass", "passwd", "pwd", "passphrase", "auth", "authorization", "cookie"]
            .contains(word)
            || ["token", "secret", "password", "apikey", "accesskey"]
                .iter()
                .any(|end| word.ends_with(end))
    };
    words.iter().any(is_secret)
        && !words.contains(&"public")
        && !words.last().is_some_and(|last| describes_one.contains(last))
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
    names_a_secret(name) && is_opaque && shapes::is_mixed(bare)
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
        ] {
            assert!(!looks_like_key(name, value), "{name}");
        }
    }
}
