//! Size limits on input. Each is above real use; `docs/limits.md` lists them for users.

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub const MESSAGE_BYTES: usize = 64 * MIB;
pub const JSON_DEPTH: usize = 128;
/// The most values in a manifest, or in any other JSON that is parsed into a tree.
pub const JSON_VALUES: usize = 1_000_000;
/// The size of such JSON once it is indented, as it is in the lock and in a confirm.
pub const JSON_INDENTED_BYTES: usize = 64 * MIB;
/// The most keys in a protocol object, and the most blocks or resources in a result.
pub const MESSAGE_PARTS: usize = 100_000;
pub const MANIFEST_BYTES: usize = 16 * MIB;
pub const MANIFEST_ITEMS: usize = 10_000;
pub const MANIFEST_PAGES: usize = 1_000;
pub const CALLS_IN_FLIGHT: usize = 1_024;
pub const PROXY_CONNECTIONS: usize = 512;
pub const CONFIG_BYTES: usize = 4 * MIB;
/// The size of a lock or a spec, both of which hold whole manifests.
pub const LOCK_BYTES: usize = 256 * MIB;
pub const STDERR_TAIL_BYTES: usize = 8 * KIB;
/// Each of the two files that keep a server's stderr.
pub const STDERR_FILE_BYTES: usize = MIB;

/// Formats a byte count for a message.
pub fn describe_bytes(bytes: usize) -> String {
    [(1024 * MIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
        .iter()
        .find(|(unit, _)| bytes >= *unit && bytes.is_multiple_of(*unit))
        .map_or_else(|| format!("{bytes} bytes"), |(unit, name)| format!("{} {name}", bytes / unit))
}
