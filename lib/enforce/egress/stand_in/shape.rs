//! A random value that passes for a key, since servers check prefixes, lengths and alphabets.

use anyhow::{Result, anyhow, bail, ensure};

use crate::base::secrets::shapes;
use crate::enforce::credentials::{LEAST_RANDOM, value_obstacle};

const LONGEST_PREFIX: usize = 13;

/// Keeps the issuer's prefix, the length and the punctuation, and draws the rest afresh.
pub fn imitate(key: &str) -> Result<String> {
    if let Some(obstacle) = value_obstacle(key) {
        bail!("it can have no stand-in, since {obstacle}; write stand_in = false");
    }
    let (prefix, secret) = key.split_at(prefix_length(key));
    ensure!(
        secret.bytes().filter(u8::is_ascii_alphanumeric).count() >= LEAST_RANDOM,
        "a stand-in needs a key of at least {LEAST_RANDOM} letters and digits; write stand_in = false"
    );

    let alphabet = alphabet_of(secret);
    let mut noise = vec![0; secret.len()];
    getrandom::fill(&mut noise).map_err(|error| anyhow!("no random source: {error}"))?;
    let drawn = secret.chars().zip(noise).map(|(c, noise)| match c.is_ascii_alphanumeric() {
        true => alphabet[usize::from(noise) % alphabet.len()],
        false => c,
    });
    Ok(prefix.chars().chain(drawn).collect())
}

/// The length of what is the same in all keys of an issuer, such as `ntn_` or `tvly-dev-`.
fn prefix_length(key: &str) -> usize {
    let is_label = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| !byte.is_ascii_uppercase())
            && !word.trim_end_matches(['-', '_']).bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    // A phrase of words has no prefix: all of it is secret.
    let is_random = |rest: &str| {
        rest.len() >= 20
            && rest.bytes().filter(|b| !b.is_ascii_lowercase() && !b"-_".contains(b)).count() >= 6
    };
    let mut length = 0;
    for word in key.split_inclusive(['-', '_']) {
        let end = length + word.len();
        if end > LONGEST_PREFIX || !is_label(word) || !is_random(&key[end..]) {
            break;
        }
        length = end;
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
            ("", "kelp/9\"Zr+demo=41"),
        ] {
            let key = format!("{prefix}{secret}");
            assert_eq!(prefix_length(&key), prefix.len(), "{key}");
            let stand_in = imitate(&key).unwrap();
            let outline = |text: &str| text.replace(|c: char| c.is_ascii_alphanumeric(), "x");
            assert_eq!(outline(&stand_in), outline(&key));
            assert!(stand_in.starts_with(prefix) && stand_in != key, "{stand_in}");
        }
        assert!(imitate("0a1b2c3d4e5f6a7b").unwrap().bytes().all(|b| b.is_ascii_hexdigit()));
    }

    #[test]
    fn what_is_no_token_is_refused_with_the_way_out() {
        for value in
            ["postgres://bob:longpassword@db", "{\"a\":\"longvalue\"}", "two long words", "abc"]
        {
            assert!(imitate(value).unwrap_err().to_string().ends_with("stand_in = false"));
        }
    }
}
