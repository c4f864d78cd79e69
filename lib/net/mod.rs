//! Hosts, addresses, and the person's own network settings.

mod address;
mod chain;
mod dial;
mod host;
mod reach;
mod roots;
mod upstream;

pub use address::Consent;
pub use dial::{DialError, Dialer};
pub use host::{Host, HostRule};
pub use reach::{Reach, shown};
pub use roots::{ca_bundle, tls_client_config, tls_provider};
pub use upstream::Proxy;
