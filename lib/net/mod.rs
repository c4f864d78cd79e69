//! Hosts, addresses, and the person's own network settings.

mod address;
mod chain;
mod dial;
mod host;
mod roots;
mod upstream;

pub use address::Consent;
pub use dial::{DialError, Dialer};
pub use host::{Host, HostRule};
pub use roots::{ca_bundle, tls_client_config, tls_provider};
pub use upstream::Proxy;
