//! Recognising secrets in text, and taking them out.
//!
//! This stops accidents. A server that holds a key can always encode it in some other way.

mod embedded;
pub mod forms;
pub mod plain;
mod scanner;
mod settings;
pub mod shapes;

pub use embedded::keys_in_url;
pub use scanner::{MARKER_START, SHORTEST_VALUE, Scanner, hide_shapes, marker};
pub use settings::{
    ends_as_a_secret, is_plain_setting, looks_like_key, looks_random, names_a_secret,
    with_option_names,
};
