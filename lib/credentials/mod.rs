//! Credentials and bindings.
