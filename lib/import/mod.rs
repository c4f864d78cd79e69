//! Client configs.
