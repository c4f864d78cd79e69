//! Where a server's code comes from.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use url::Url;

use crate::base::text::{excerpt, serde_as_text};

/// The one source that a checked entry has.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Image(&'a ImageRef),
    Package(&'a Package),
    /// A local folder of code, as the config spells it.
    Folder(&'a str),
    /// One installed program: the first word of `command`.
    Program(&'a str),
    Remote(&'a Url),
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Image(image) => image.fmt(f),
            Self::Package(package) => package.fmt(f),
            Self::Folder(path) | Self::Program(path) => path.fmt(f),
            Self::Remote(url) => url.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registry {
    Npm,
    Pypi,
}

/// `npm:NAME@VERSION` or `pypi:NAME==VERSION`, with an exact version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub registry: Registry,
    /// A PyPI name may end in extras, as in `name[cli]`.
    pub name: String,
    pub version: String,
}

impl Package {
    /// Splits a package as a person types it, where the version may be missing or loose.
    pub fn split(written: &str) -> Result<(Registry, &str, Option<&str>)> {
        let (registry, rest, at) = match written.split_once(':') {
            Some(("npm", rest)) => (Registry::Npm, rest, rest.rfind('@').filter(|at| *at > 0)),
            Some(("pypi", rest)) => (Registry::Pypi, rest, rest.find("==")),
            _ => bail!("`{}` is not npm:NAME@VERSION or pypi:NAME==VERSION", excerpt(written)),
        };
        let (name, version) = match at {
            Some(at) => (&rest[..at], Some(&rest[at + registry.separator().len()..])),
            None => (rest, None),
        };
        if !registry.is_name(name) {
            bail!(
                "`{}` is not a package's name; write {}:NAME{}VERSION",
                excerpt(name),
                registry.prefix(),
                registry.separator()
            );
        }
        Ok((registry, name, version))
    }
}

impl Registry {
    /// A PyPI name without its extras, as PyPI compares it.
    pub fn pypi_name(name: &str) -> String {
        let name = name.split('[').next().unwrap_or_default().to_lowercase();
        name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
        }
    }

    fn separator(self) -> &'static str {
        match self {
            Self::Npm => "@",
            Self::Pypi => "==",
        }
    }

    fn is_name(self, name: &str) -> bool {
        let is_word = |word| starts_plainly_and_has_only(word, "-_.");
        match self {
            Self::Npm => match name.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
                Some((scope, name)) => is_word(scope) && is_word(name),
                None => is_word(name),
            },
            Self::Pypi => match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
                Some((name, extras)) => is_word(name) && extras.split(',').all(is_word),
                None => is_word(name),
            },
        }
    }

    pub fn is_exact_version(self, version: &str) -> bool {
        let release = version.split(['-', '+']).next().unwrap_or_default();
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        starts_plainly_and_has_only(version, "-+.!_")
            && match self {
                Self::Npm => release.split('.').count() == 3 && release.split('.').all(is_number),
                Self::Pypi => version.starts_with(|c: char| c.is_ascii_digit()),
            }
    }
}

/// Whether a word is safe from being taken for an option or a path.
fn starts_plainly_and_has_only(word: &str, punctuation: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

impl FromStr for Package {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        match Self::split(written)? {
            (registry, name, Some(version)) if registry.is_exact_version(version) => {
                Ok(Self { registry, name: name.to_owned(), version: version.to_owned() })
            }
            (registry, name, _) => bail!(
                "`{}` needs an exact version, as in {}:{name}{}1.2.3",
                excerpt(written),
                registry.prefix(),
                registry.separator()
            ),
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { registry, name, version } = self;
        write!(f, "{}:{name}{}{version}", registry.prefix(), registry.separator())
    }
}

/// `name@sha256:` and 64 hex digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageRef {
    pub name: String,
    /// The digest, including `sha256:`.
    pub digest: String,
}

impl FromStr for ImageRef {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let shown = excerpt(written);
        let Some((name, digest)) = written.split_once('@') else {
            bail!(
                "the image `{shown}` has no digest, and a tag can move; \
                 `mcp-trust add NAME --image {shown}` pulls it and writes the digest"
            );
        };
        if !starts_plainly_and_has_only(name, "-_./:") {
            bail!("`{}` is not an image's name", excerpt(name));
        }
        if name.rsplit('/').next().is_some_and(|last| last.contains(':')) {
            bail!(
                "the image `{shown}` has a tag beside its digest; engines ignore it, so remove it"
            );
        }
        let is_hex = |b: u8| matches!(b, b'0'..=b'9' | b'a'..=b'f');
        match digest.strip_prefix("sha256:") {
            Some(hex) if hex.len() == 64 && hex.bytes().all(is_hex) => {
                Ok(Self { name: name.to_owned(), digest: digest.to_owned() })
            }
            _ => bail!("the digest of `{shown}` is not sha256: and 64 lower-case hex digits"),
        }
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.digest)
    }
}

serde_as_text!(Package, ImageRef);
