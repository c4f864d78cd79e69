//! Hosts, addresses, and the user's own network settings.

mod address;
mod chain;
mod dial;
mod host;
mod reach;
mod roots;
mod rule;
pub mod tls;
mod upstream;

pub use address::{BEFORE_NAMES, Consent, is_never_reached, stands_for_a_name};
pub use dial::{DialError, Dialer, may_be_public};
pub use host::{Host, HostPort};
pub use reach::{Reach, shown};
pub use roots::{ca_bundle, has_own_roots};
pub use rule::{HostRule, RANGE_PORTS};
pub use upstream::Proxy;
