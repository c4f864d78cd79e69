//! What the lock says of a server's code. It holds no path of this machine and no registry address.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;

use serde::{Deserialize, Serialize};

use crate::policy::config::{Entry, ImageRef, Package};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Code {
    Image {
        image: ImageRef,
    },
    Npm {
        package: Package,
        /// The packages by folder, as in `node_modules/a/node_modules/b`.
        tree: BTreeMap<String, NpmPackage>,
    },
    Pypi {
        package: Package,
        /// The oldest Python that the tree was resolved for, as in `3.11`.
        python: String,
        tree: Vec<PypiPackage>,
        #[serde(default, skip_serializing_if = "PypiOptions::is_empty")]
        options: PypiOptions,
    },
    Folder {
        hash: String,
        /// The hashes of the other code files that the entry names. Release 0.1.0 wrote none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        loads: Vec<String>,
        #[serde(default, skip_serializing_if = "Parts::is_empty")]
        parts: Parts,
    },
    Program {
        hash: String,
        /// The hashes of the other code files that the entry names.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        loads: Vec<String>,
    },
    /// Someone else runs the code, so there is none to pin.
    Remote,
}

/// A short hash of each file and folder at the top of a pinned folder. With them, a machine that
/// never saw the approved code can name what differs. They decide nothing, so any two
/// compare as equal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parts(pub BTreeMap<String, String>);

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl PartialEq for Parts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NpmPackage {
    pub name: String,
    pub version: String,
    pub integrity: String,
    /// Whether it has an install script.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub install_script: bool,
    /// The platforms that it is for, in npm's words. An empty list means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub os: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libc: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PypiPackage {
    pub name: String,
    pub version: String,
    /// The platforms and Pythons that it is for, as an environment marker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<String>,
    /// The hashes of its files for every platform.
    pub hashes: Vec<String>,
}

/// The keys of an entry that a PyPI tree was resolved with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PypiOptions {
    with: Vec<String>,
    constraints: Vec<String>,
    python: Option<String>,
}

impl PypiOptions {
    pub fn of(entry: &Entry) -> Self {
        let Entry { with, constraints, python, .. } = entry;
        Self { with: with.clone(), constraints: constraints.clone(), python: python.clone() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Code {
    /// Whether this is a tree of the entry's package, resolved with the entry's options.
    pub fn is_tree_for(&self, entry: &Entry) -> bool {
        self.package() == entry.package.as_ref()
            && !matches!(self, Self::Pypi { options, .. } if *options != PypiOptions::of(entry))
    }

    /// The package whose tree this is.
    pub fn package(&self) -> Option<&Package> {
        match self {
            Self::Npm { package, .. } | Self::Pypi { package, .. } => Some(package),
            _ => None,
        }
    }

    /// The registry's hashes of every package in the tree, by name and version.
    pub fn releases(&self) -> BTreeMap<&str, BTreeMap<&str, &[String]>> {
        let mut releases = BTreeMap::<&str, BTreeMap<&str, &[String]>>::new();
        let mut add = |name, version, hashes| {
            releases.entry(name).or_default().insert(version, hashes);
        };
        match self {
            Self::Npm { tree, .. } => {
                tree.values().for_each(|it| add(&it.name, &it.version, from_ref(&it.integrity)));
            }
            Self::Pypi { tree, .. } => {
                tree.iter().for_each(|it| add(&it.name, &it.version, &it.hashes));
            }
            _ => {}
        }
        releases
    }

    /// The packages that ask to run something when they are installed.
    pub fn install_scripts(&self) -> Vec<&str> {
        let Self::Npm { tree, .. } = self else { return Vec::new() };
        let asking = tree.values().filter(|package| package.install_script);
        asking.map(|it| it.name.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
