//! The paths of the host that every server outside an image may read, whatever its entry says.

use std::path::Path;

pub const PROGRAMS: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

/// Public settings. Node gives up if it finds `openssl.cnf` and may not read it, and Debian's
/// Chromium does not start without `chromium.d`.
#[rustfmt::skip]
pub const SETTINGS: &[&str] = &[
    "/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs", "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust", "/etc/ca-certificates/extracted", "/etc/crypto-policies", "/etc/fonts",
    "/etc/os-release", "/etc/chromium.d",
];

/// Whether `path` is one of those, or is inside one.
pub fn shows(path: &Path) -> bool {
    PROGRAMS.iter().chain(SETTINGS).any(|folder| path.starts_with(folder))
}
