//! Recognising secrets in text.

pub mod shapes;
