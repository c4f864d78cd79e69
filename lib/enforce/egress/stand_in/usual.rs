//! The places in a request at which APIs take a key, which a binding's position `auth` stands for.
//!
//! The server chooses where its stand-in goes. So a place counts only if its name says that it
//! authenticates the request. A host would store or echo what is in `Idempotency-Key`, in
//! `x-amz-meta-token` or in `?key=`, and the server could then read the key back in pieces.

use crate::policy::config::Position;

/// How the name of a header ends, without its punctuation.
#[rustfmt::skip]
const HEADER_ENDINGS: [&str; 19] = [
    "apikey", "apitoken", "apikeyid", "apisecretkey", "authkey", "authtoken", "authorization",
    "accesskey", "accesstoken", "applicationkey", "privatetoken", "securitytoken", "subscriptionkey",
    "subscriptiontoken", "servertoken", "licensekey", "vaulttoken", "figmatoken", "xctoken",
];
/// Words with which a header asks the host to store its value, or to pass it on.
const CARRIERS: [&str; 10] =
    ["meta", "tag", "label", "prop", "custom", "forward", "pass", "upstream", "callback", "hook"];
const PARAMETERS: [&str; 6] =
    ["apikey", "apitoken", "accesskey", "accesstoken", "authtoken", "subscriptionkey"];

pub fn takes_keys(position: &Position, stand_in: &str) -> bool {
    let bare = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
    match position {
        Position::Bearer => true,
        Position::Header(name) => {
            // Two words may name the vendor. A longer name may be a prefix with a name of any choice.
            let words = name.strip_prefix("x-").unwrap_or(name).split(['-', '_']).count();
            let name = bare(name);
            words <= 4
                && HEADER_ENDINGS.iter().any(|ending| name.ends_with(ending))
                && !CARRIERS.iter().any(|word| name.contains(word))
        }
        // Google's APIs, whose keys have this prefix, reserve `key`.
        Position::Query(name) if name == "key" => stand_in.starts_with("AIza"),
        Position::Query(name) => PARAMETERS.contains(&bare(name).as_str()),
        _ => false,
    }
}
