//! The manual, and the examples in it and in the docs.

// These read the checkout, which the second user of `scripts/test` cannot.
mod as_root;
mod gate_guide;
mod pages;
mod references;
mod teams_page;
mod transcript;
