//! A random value that passes for a key, since servers check prefixes, lengths and alphabets.

use anyhow::{Result, bail, ensure};
use ring::hmac;

use crate::base::secrets::shapes;
use crate::enforce::credentials::{LEAST_RANDOM, value_obstacle};

const LONGEST_PREFIX: usize = 13;
const SEPARATORS: [char; 3] = ['-', '_', '.'];

/// Keeps the length, the punctuation and the parts that are no secret, and draws the rest from
/// `seed`. Nothing that is drawn depends on the key.
pub fn imitate(key: &str, seed: &str) -> Result<String> {
    if let Some(obstacle) = value_obstacle(key) {
        bail!("it can have no stand-in, since {obstacle}; write stand_in = false");
    }
    let (prefix, rest) = key.split_at(prefix_length(key));
    let (secret, suffix) = rest.split_at(rest.len() - suffix_length(rest));
    ensure!(
        secret.bytes().filter(u8::is_ascii_alphanumeric).count() >= LEAST_RANDOM,
        "a stand-in needs a key of at least {LEAST_RANDOM} letters and digits; write stand_in = false"
    );

    let alphabet = alphabet_of(secret);
    let seed = hmac::Key::new(hmac::HMAC_SHA256, seed.as_bytes());
    let noise =
        (0_u32..).flat_map(|block| hmac::sign(&seed, &block.to_be_bytes()).as_ref().to_vec());
    let drawn = secret.chars().zip(noise).map(|(c, noise)| match c.is_ascii_alphanumeric() {
        true => alphabet[usize::from(noise) % alphabet.len()],
        false => c,
    });
    Ok(prefix.chars().chain(drawn).chain(suffix.chars()).collect())
}

/// A phrase of words is not random in this sense, so all of it counts as secret.
fn is_random(text: &str) -> bool {
    text.len() >= 20
        && text.bytes().filter(|b| !b.is_ascii_lowercase() && !b"-_.".contains(b)).count() >= 6
}

/// The length of an ending from which a server picks its host, such as `-us21` or `:fx`.
fn suffix_length(key: &str) -> usize {
    let Some((secret, label)) = key.rsplit_once(['-', ':']) else { return 0 };
    let letters = label.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_label = label.len() <= 4
        && letters.len() == 2
        && letters.bytes().all(|byte| byte.is_ascii_lowercase())
        && !letters.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_label && is_random(secret) { label.len() + 1 } else { 0 }
}

/// The length of what is the same in all keys of an issuer, such as `ntn_`, `tvly-dev-` or `SG.`.
fn prefix_length(key: &str) -> usize {
    let is_label = |word: &str| {
        let word = word.trim_end_matches(SEPARATORS);
        let is_lower = word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| !byte.is_ascii_uppercase());
        // A licence key is all capitals, so only its first few may be taken for a label.
        let is_upper = word.len() <= 4
            && key.starts_with(word)
            && word.bytes().all(|byte| byte.is_ascii_uppercase());
        (is_lower || is_upper) && !word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut length = 0;
    for word in key.split_inclusive(SEPARATORS) {
        let end = length + word.len();
        if end > LONGEST_PREFIX || !is_label(word) || !is_random(&key[end..]) {
            break;
        }
        length = end;
    }
    // Servers read the claims of a signed token, which is worth nothing without its signature.
    if let [header, claims, signature] = key.split('.').collect::<Vec<_>>()[..]
        && (header.starts_with("eyJ") || header.len() + 1 == length)
        && claims.starts_with("eyJ")
        && is_random(signature)
    {
        return key.len() - signature.len();
    }
    match shapes::find(key).first() {
        // Known prefixes with no separator after them.
        Some((place, "jwt")) if place.start == 0 => "eyJ".len(),
        Some((place, "aws-access-key" | "google-key")) if place.start == 0 => "AKIA".len(),
        _ => length,
    }
}

fn alphabet_of(secret: &str) -> Vec<char> {
    let is_hex = secret.chars().filter(char::is_ascii_alphabetic).all(|c| c.is_ascii_hexdigit());
    let ranges =
        if is_hex { ['0'..='9', 'a'..='f', 'A'..='F'] } else { ['0'..='9', 'a'..='z', 'A'..='Z'] };
    ranges
        .into_iter()
        .filter(|range| secret.chars().any(|c| range.contains(&c)))
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_has_the_prefix_length_and_punctuation_of_its_key() {
        for (prefix, secret) in [
            ("ntn_", "4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP1qR4sT7uV0wXyZ"),
            ("tvly-dev-", "4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP"),
            ("ctx7sk-", "0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d"),
            ("", "abcdef12-4e5f-6a7b-8c9d-0e1f2a3b4c5d"),
            ("", "correct-horse-battery-staple-harbour-7"),
            ("SG.", "4Qx81LmZ0aB7cD2eF9gH3i.J6kL5mN8oP1qR4sT7uV0wXyZ"),
            ("xoxe.xoxp-", "1-4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP"),
            ("sk.eyJ1IjoiZGVtbyJ9.", "4Qx81LmZ0aB7cD2eF9gH3i"),
            ("eyJhbGciOiJIUzI1NiJ9.eyJyb2xlIjoiYW5vbiJ9.", "4Qx81LmZ0aB7cD2eF9gH3iJ6kL5mN8oP"),
            ("", "correct.horse.battery.staple.harbour.7"),
            ("", "kelp/9\"Zr+demo=41"),
        ] {
            let key = format!("{prefix}{secret}");
            assert_eq!(prefix_length(&key), prefix.len(), "{key}");
            let stand_in = imitate(&key, "a").unwrap();
            let outline = |text: &str| text.replace(|c: char| c.is_ascii_alphanumeric(), "x");
            assert_eq!(outline(&stand_in), outline(&key));
            assert!(stand_in.starts_with(prefix) && stand_in != key, "{stand_in}");
        }
        for suffix in ["-us21", ":fx"] {
            assert!(
                imitate(&format!("0a1b2c3d4e5f6a7b0a1b{suffix}"), "a").unwrap().ends_with(suffix)
            );
        }
        assert!(imitate("0a1b2c3d4e5f6a7b", "a").unwrap().bytes().all(|b| b.is_ascii_hexdigit()));
    }

    #[test]
    fn what_is_no_token_is_refused_with_the_way_out() {
        for value in
            ["postgres://bob:longpassword@db", "{\"a\":\"longvalue\"}", "two long words", "abc"]
        {
            assert!(imitate(value, "a").unwrap_err().to_string().ends_with("stand_in = false"));
        }
    }
}
