//! Remote servers.
