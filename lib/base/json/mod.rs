//! JSON from a party that is not trusted. Numbers stay exact and duplicate keys are noticed,
//! neither of which `serde_json::Value` does.

mod extent;
mod object;
mod scan;
mod tree;

pub use extent::Extent;
pub use object::{Object, ObjectWriter, join, push_quoted, quote, string};
pub use scan::{
    check_depth, each_string, escape_invisible, numbers_to_strings, repair_surrogates,
    rewrite_strings, tokens,
};
pub use tree::{Fields, Json};
