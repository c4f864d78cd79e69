//! Values that say what a server may reach and use.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::limits::describe_bytes;
use crate::net::{Host, HostRule};
use crate::text::{excerpt, serde_as_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

/// `PATH`, `PATH:read` or `PATH:write`. The path is as written, less `./` and final slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    pub path: String,
    pub access: Access,
}

impl Mount {
    /// Whether this grants nothing that `approved` does not.
    pub fn is_within(&self, approved: &[Self]) -> bool {
        approved.iter().any(|mount| mount.path == self.path && mount.access >= self.access)
    }
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let is_slip = |word: &str| {
            ["ro", "rw", "r", "w", "read", "write", "readonly"].contains(&&*word.to_lowercase())
        };
        let (path, access) = match written.rsplit_once(':') {
            Some((path, "read")) => (path, Access::Read),
            Some((path, "write")) => (path, Access::Write),
            Some((_, word)) if is_slip(word) => {
                bail!("the mount `{}` must end in `:read` or `:write`", excerpt(written))
            }
            _ => (written, Access::Read),
        };
        if path.is_empty() || path.contains(char::is_control) {
            bail!("the mount `{}` names no folder", excerpt(written));
        }
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let path = match (path.starts_with('/'), parts.join("/")) {
            (true, rest) => format!("/{rest}"),
            (false, rest) if rest.is_empty() => ".".to_owned(),
            (false, rest) => rest,
        };
        Ok(Self { path, access })
    }
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let access = if self.access == Access::Write { "write" } else { "read" };
        write!(f, "{}:{access}", self.path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Network {
    /// With none listed, there is no network.
    Hosts(Vec<HostRule>),
    Public,
}

impl Network {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub fn listed(&self) -> &[HostRule] {
        match self {
            Self::Hosts(rules) => rules,
            Self::Public => &[],
        }
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::Hosts(Vec::new())
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Public => f.write_str("any public host"),
            Self::Hosts(rules) if rules.is_empty() => f.write_str("none"),
            Self::Hosts(rules) => {
                f.write_str(&rules.iter().map(HostRule::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Hosts(rules) => rules.serialize(to),
            Self::Public => to.serialize_str("public"),
        }
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::read(from)? {
            Loose::List(rules) => Ok(Self::Hosts(rules)),
            Loose::Word(word) if word == "public" => Ok(Self::Public),
            _ => Err(de::Error::custom("`network` is a list of hosts, or \"public\"")),
        }
    }
}

/// Which listed hosts may resolve to private addresses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum PrivateNetwork {
    All(bool),
    Hosts(Vec<Host>),
}

impl PrivateNetwork {
    pub fn covers(&self, host: &Host) -> bool {
        match self {
            Self::All(all) => *all,
            Self::Hosts(hosts) => hosts.contains(host),
        }
    }
}

impl Default for PrivateNetwork {
    fn default() -> Self {
        Self::All(false)
    }
}

impl<'de> Deserialize<'de> for PrivateNetwork {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::read(from)? {
            Loose::Flag(all) => Ok(Self::All(all)),
            Loose::List(hosts) => Ok(Self::Hosts(hosts)),
            _ => Err(de::Error::custom("`private_network` is true, false or a list of hosts")),
        }
    }
}

/// `512MiB`, `1g`, or a number of bytes. Units count in 1024s, as container engines count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(u64);

impl Size {
    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let parse = || {
            let unit_at = written.find(|c: char| !c.is_ascii_digit() && c != '.');
            let (number, unit) = written.split_at(unit_at.unwrap_or(written.len()));
            let shift = match unit.trim().to_lowercase().as_str() {
                "" | "b" | "bytes" => 0,
                "k" | "kb" | "kib" => 10,
                "m" | "mb" | "mib" => 20,
                "g" | "gb" | "gib" => 30,
                _ => return None,
            };
            let bytes = number.parse::<f64>().ok()? * f64::from(1 << shift);
            (4096.0..1e15).contains(&bytes).then_some(Self(bytes as u64))
        };
        parse().with_context(|| {
            format!("`{}` is not a size of 4 KiB or more, such as \"512MiB\"", excerpt(written))
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&describe_bytes(self.0 as usize))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::<String>::read(from)? {
            Loose::Word(word) => word.parse().map_err(de::Error::custom),
            Loose::Number(bytes) => bytes.to_string().parse().map_err(de::Error::custom),
            _ => Err(de::Error::custom("a size is written like \"512MiB\"")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(f64);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds > 0.0 && seconds <= 604_800.0 {
            Ok(Self(seconds))
        } else {
            Err("a time-out is a number of seconds, above 0 and at most a week")
        }
    }
}

serde_as_text!(Mount);

/// A value that may be written in several ways. Unlike an untagged enum, it keeps the error of a
/// list's item.
pub(super) enum Loose<T> {
    Flag(bool),
    Number(i128),
    Word(String),
    List(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Loose<T> {
    pub(super) fn read<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(LooseVisitor(PhantomData))
    }
}

struct LooseVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for LooseVisitor<T> {
    type Value = Loose<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Loose<T>, E> {
        Ok(Loose::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Loose<T>, E> {
        Ok(Loose::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Loose<T>, E> {
        Ok(Loose::Number(number.into()))
    }

    fn visit_str<E>(self, word: &str) -> Result<Loose<T>, E> {
        Ok(Loose::Word(word.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Loose<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Loose::List)
    }
}
