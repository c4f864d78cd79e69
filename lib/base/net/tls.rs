//! TLS that verifies a host against the user's roots and then speaks HTTP/1.1.

use std::io;
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow, bail};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, ClientConnection, RootCertStore};

use super::{Host, ca_bundle};

/// Creates a TLS client for `host`, ready for its handshake.
pub fn client_of(host: &Host) -> Result<ClientConnection> {
    let name = match host {
        Host::Name(name) => ServerName::try_from(name.clone())?,
        Host::Wildcard(_) => bail!("{host} is no single host"),
        Host::Address(address) => ServerName::from(*address),
    };
    Ok(ClientConnection::new(client_config()?, name)?)
}

/// Adds the fix to a handshake error, where one is known.
pub fn explain_failure(error: io::Error) -> Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            anyhow!("its certificate is from no trusted authority; SSL_CERT_FILE can name one")
        }
        _ => error.into(),
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange; aws-lc is a far larger build")]
pub fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

/// The shared client config. It is built on first use, since reading the roots takes milliseconds.
fn client_config() -> Result<Arc<ClientConfig>> {
    static CONFIG: OnceLock<Arc<ClientConfig>> = OnceLock::new();
    if let Some(config) = CONFIG.get() {
        return Ok(Arc::clone(config));
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_slice_iter(ca_bundle()?.as_bytes()).flatten(),
    );
    if roots.is_empty() {
        bail!("there are no CA roots; install ca-certificates, or name a bundle in SSL_CERT_FILE");
    }
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::clone(CONFIG.get_or_init(|| config.into())))
}
