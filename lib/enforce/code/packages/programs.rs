//! The executables that an installed package provides.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub type Programs = BTreeMap<String, Program>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// Its path, relative to the installed tree.
    pub file: PathBuf,
    /// `None` for a program that does not run on the package's interpreter.
    pub interpreter_options: Option<Vec<String>>,
}
