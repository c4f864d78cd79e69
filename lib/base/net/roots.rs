//! The certificate authorities that the user trusts: the system's, and those in their variables.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::files;
use crate::base::input_limits::MIB;

const BUNDLE_BYTES: usize = 16 * MIB;

/// Where systems keep their CA bundle: Debian and Arch, new and old Fedora, openSUSE, then Alpine,
/// macOS and the BSDs.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

const FILE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// Whether a variable names roots other than the system's.
pub fn has_own_roots() -> bool {
    let is_system = |path: &Path| {
        SYSTEM_BUNDLES.iter().map(Path::new).any(|it| it == path || it.parent() == Some(path))
    };
    let mut named = FILE_VARIABLES.iter().chain(&["SSL_CERT_DIR"]).filter_map(env::var_os);
    named.any(|path| !path.is_empty() && !is_system(Path::new(&path)))
}

/// Collects every trusted certificate once, as PEM. All else is dropped, since a file may also hold
/// a private key.
pub fn ca_bundle() -> Result<String> {
    let system = SYSTEM_BUNDLES.iter().map(Path::new).find(|path| path.is_file());
    let mut texts = Vec::new();
    texts.extend(system.map(read).transpose()?);

    let mut seen: HashSet<PathBuf> = system.map(Path::to_owned).into_iter().collect();
    for variable in FILE_VARIABLES {
        let Some(path) = env::var_os(variable).map(PathBuf::from) else { continue };
        if path.is_dir() {
            texts.extend(read_folder(&path));
        } else if !path.as_os_str().is_empty() && seen.insert(path.clone()) {
            texts.push(read_named(&path).with_context(|| format!("the CA roots in {variable}"))?);
        }
    }
    for folder in env::split_paths(&env::var_os("SSL_CERT_DIR").unwrap_or_default()) {
        // Skip the system's folder, which repeats its bundle in hundreds of files.
        if system.and_then(Path::parent) != Some(&folder) {
            texts.extend(read_folder(&folder));
        }
    }

    let mut seen = HashSet::new();
    let certificates = texts.iter().flat_map(|text| certificates_in(text));
    Ok(certificates.filter(|pem| seen.insert(*pem)).flat_map(|pem| [pem, "\n"]).collect())
}

fn read(path: &Path) -> Result<String> {
    let bytes = files::read_bytes(path, BUNDLE_BYTES)?
        .with_context(|| format!("{}: no such file", path.display()))?;
    // Comments between certificates come in any encoding.
    let text = files::decode(bytes.clone());
    let text = text.unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    Ok(files::normalize_line_endings(&text))
}

fn read_named(path: &Path) -> Result<String> {
    let text = read(path)?;
    let fix = "`openssl x509 -inform der` converts a binary one";
    let has_one = certificates_in(&text).next().is_some();
    ensure!(has_one, "{} holds no PEM certificate; {fix}", path.display());
    Ok(text)
}

fn read_folder(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let paths = files::list(folder).unwrap_or_default().into_iter();
    paths.filter(|path| path.is_file()).filter_map(|path| read(&path).ok())
}

fn certificates_in(text: &str) -> impl Iterator<Item = &str> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    memchr::memmem::find_iter(text.as_bytes(), BEGIN).filter_map(move |start| {
        let body = start + BEGIN.len();
        let end = body + memchr::memchr(b'-', &text.as_bytes()[body..])?;
        text[end..].starts_with(END).then(|| &text[start..end + END.len()])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_certificates_are_kept() {
        let whole = "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        let text = format!("# Ours\n-----BEGIN CERTIFICATE-----\ncut\n{key}{whole}\n{key}");
        assert_eq!(certificates_in(&text).collect::<Vec<_>>(), [whole]);
    }
}
