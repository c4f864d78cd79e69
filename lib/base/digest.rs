//! SHA-256 digests and random ids, in the format that locks, logs and reports use.

pub use hex::encode as hex;
use sha2::{Digest, Sha256};

/// `sha256:` and 64 hex digits.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    sha256_of_parts(&[bytes.as_ref()])
}

/// The same for the parts, one after the other.
pub fn sha256_of_parts(parts: &[&[u8]]) -> String {
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    // Every log line has one, and `hex` builds its text a character at a time.
    let mut digits = [0; 64];
    hex::encode_to_slice(hash, &mut digits).expect("two digits for each byte");
    ["sha256:", str::from_utf8(&digits).expect("digits are ASCII")].concat()
}

/// 32 hex digits that name a file or folder after `bytes`.
pub fn file_name_for(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..16])
}

/// `2 * N` hex digits from the system's random source.
pub fn random_hex<const N: usize>() -> anyhow::Result<String> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random source: {error}"))?;
    Ok(hex(bytes))
}
