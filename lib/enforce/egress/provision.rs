//! What `mcp-run` gathers for one server: its credentials, its CA roots and its proxy.

use std::path::Path;

use anyhow::{Result, bail};
use secrecy::{ExposeSecret, SecretString};

use super::handle::ProxyHandle;
use super::key_file::KeyFile;
use super::policy::{KeyUse, Policy, Rules, StandIns};
use crate::base::net;
use crate::enforce::credentials;
use crate::policy::config::{CredentialUse, Name, Position};
use crate::policy::events::{Event, Events};
use crate::policy::spec::Spec;

/// The variables by which common clients are pointed at a CA bundle.
pub const CA_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "HTTPLIB2_CA_CERTS",
];

/// What takes the place of `${credential:NAME}`.
pub struct InlineKey {
    pub name: Name,
    pub value: SecretString,
    /// False for a stand-in, and for the path of a [`KeyFile`].
    pub is_secret: bool,
}

/// Dropping it ends the proxy.
pub struct Provision {
    /// The server's credentials: real values, or stand-ins.
    pub variables: Vec<(String, SecretString)>,
    pub inline: Vec<InlineKey>,
    pub files: Vec<KeyFile>,
    /// The authorities that the server should trust, as PEM, if it may have a network.
    pub ca_bundle: Option<String>,
    pub proxy: ProxyHandle,
}

impl Provision {
    /// Checks the bindings, reads the credentials, and opens the proxy's `socket`. The socket is
    /// open to every user, so its folder must not be.
    pub fn for_server(spec: &Spec, socket: &Path, events: &Events) -> Result<Self> {
        let verdicts = credentials::verdicts(spec, &spec.bindings);
        if let Some(reason) = credentials::first_refusal(&verdicts) {
            bail!("{reason}");
        }
        Self::new(spec, spec.entry.credential_uses(), socket, events)
    }

    /// The same network with no credentials, for a program that runs in the server's place.
    pub fn for_other(spec: &Spec, socket: &Path, events: &Events) -> Result<Self> {
        Self::new(spec, Vec::new(), socket, events)
    }

    fn new(spec: &Spec, uses: Vec<CredentialUse>, socket: &Path, events: &Events) -> Result<Self> {
        let (mut variables, mut inline, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        let mut files = Vec::new();
        for used in uses {
            let CredentialUse { name, position, stand_in, as_file } = used.clone();
            let credential = spec.credential(&name)?;
            if stand_in {
                keys.push(KeyUse { credential: credential.clone(), position });
                continue;
            }
            let value = credentials::fetch(&spec.places, credential)?;
            if as_file {
                files.push(KeyFile::new(used, credential, value.expose_secret()));
                continue;
            }
            if value.expose_secret().trim() != value.expose_secret() {
                let text = format!("`{name}` begins or ends with white space, which is passed on");
                events.send(&Event::Notice { server: spec.name().to_string(), text });
            }
            match position {
                Position::Inline => inline.push(InlineKey { name, value, is_secret: true }),
                _ => variables.push((variable_at(position)?, value)),
            }
        }

        let Rules { allow, private_network, bindings, session_bindings } = Rules::of(spec);
        let (places, has_stand_ins) = (spec.places.clone(), !keys.is_empty());
        let stand_ins =
            has_stand_ins.then_some(StandIns { places, bindings, session_bindings, keys });
        let policy = Policy { server: spec.name().clone(), allow, private_network, stand_ins };
        let proxy = ProxyHandle::new(policy, socket, events)?;
        let mut ca_bundle = spec.entry.may_use_network().then(net::ca_bundle).transpose()?;
        // Only the proxy can make stand-ins, so with them it cannot wait for the first connection.
        if has_stand_ins {
            let ready = proxy.start()?;
            for (position, stand_in) in ready.stand_ins {
                variables.push((variable_at(position)?, stand_in.into()));
            }
            for (name, stand_in) in ready.inline {
                inline.push(InlineKey { name, value: stand_in.into(), is_secret: false });
            }
            files.extend(KeyFile::aws_profile(&spec.entry, &variables));
            ca_bundle = ca_bundle.map(|roots| ready.ca + &roots);
        }
        Ok(Self { variables, inline, files, ca_bundle, proxy })
    }

    /// Puts each key file's path at its position, once it is known where the server sees them.
    pub fn place_files(&mut self, folder: &Path) -> Result<()> {
        for KeyFile { name, position, file_name, .. } in self.files.drain(..) {
            let value = folder.join(file_name).display().to_string().into();
            match position {
                Position::Inline => self.inline.push(InlineKey { name, value, is_secret: false }),
                position => self.variables.push((variable_at(position)?, value)),
            }
        }
        Ok(())
    }
}

fn variable_at(position: Position) -> Result<String> {
    match position {
        Position::Env(variable) => Ok(variable),
        other => bail!("a local server cannot be given a credential at {other}"),
    }
}
