//! Sizes, time-outs and ages.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::loose::Loose;
use crate::base::input_limits::describe_bytes;
use crate::base::text::{excerpt, serialize_as_text};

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

/// How long ago something was published, as in `7d` or `36h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(Duration);

impl Age {
    const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

    pub fn duration(self) -> Duration {
        self.0
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_secs() {
            seconds if seconds % 86_400 == 0 => write!(f, "{}d", seconds / 86_400),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

serialize_as_text!(Size, Age);

impl<'de> Deserialize<'de> for Age {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let age = match Loose::<String>::read(from)? {
            Loose::Word(word) => humantime::parse_duration(&word).ok(),
            _ => None,
        };
        let hint = "an age is written like \"7d\" or \"36h\", and is at most 3650 days";
        age.filter(|age| *age <= Self::LONGEST).map(Self).ok_or_else(|| de::Error::custom(hint))
    }
}
