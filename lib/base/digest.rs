//! SHA-256 in the one spelling that locks, logs and reports use.

use sha2::{Digest, Sha256};

/// `sha256:` and 64 hex digits.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    ["sha256:", &hex(&Sha256::digest(bytes))].concat()
}

/// 32 hex digits that name a file or folder after `bytes`.
pub fn file_name_for(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..16])
}

pub fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut digits = vec![0; 2 * bytes.len()];
    for (at, byte) in bytes.iter().enumerate() {
        digits[2 * at] = DIGITS[usize::from(byte >> 4)];
        digits[2 * at + 1] = DIGITS[usize::from(byte & 15)];
    }
    String::from_utf8(digits).expect("hex digits are ASCII")
}

/// `2 * N` hex digits from the system's random source.
pub fn random_hex<const N: usize>() -> anyhow::Result<String> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random source: {error}"))?;
    Ok(hex(&bytes))
}
