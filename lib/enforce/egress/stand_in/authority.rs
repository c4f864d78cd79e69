//! The certificate authority of one run. Its key is only ever in this process's memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection};

use crate::base::net::{self, Host};
use crate::os::Locked;

const CACHED_CERTIFICATES: usize = 1_000;

pub struct Authority {
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
    issued: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name = named("mcp-egress authority for one run");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        let pem = params.self_signed(&key)?.pem();
        Ok(Self { pem, issuer: Issuer::new(params, key), issued: Mutex::default() })
    }

    /// The host's side of a TLS connection.
    pub fn answer_as(&self, host: &Host) -> Result<ServerConnection> {
        let mut issued = self.issued.locked();
        let config = match issued.get(host) {
            Some(config) => Arc::clone(config),
            None => self.issue(host)?,
        };
        // The server chooses the names, so the cache is bounded.
        if issued.len() == CACHED_CERTIFICATES {
            issued.clear();
        }
        issued.insert(host.clone(), Arc::clone(&config));
        Ok(ServerConnection::new(config)?)
    }

    fn issue(&self, host: &Host) -> Result<Arc<ServerConfig>> {
        let names = match host {
            _ if host.is_this_machine() => {
                vec![host_name(host), "localhost".into(), "127.0.0.1".into()]
            }
            _ => vec![host_name(host)],
        };
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name = named("mcp-egress");
        // Python 3.13 and other strict verifiers insist on these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?.der().clone();

        let mut config = ServerConfig::builder_with_provider(net::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config.into())
    }
}

fn host_name(host: &Host) -> String {
    host.to_string().replace(['[', ']'], "")
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}
