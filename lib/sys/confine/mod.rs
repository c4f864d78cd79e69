//! Kernel rules.
