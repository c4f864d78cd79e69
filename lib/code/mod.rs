//! A server's code.
