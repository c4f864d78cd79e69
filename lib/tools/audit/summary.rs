//! What each server did, in numbers.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{Filter, LogFile, LogLine, select};
use crate::base::text::{count, excerpt};

type Counts = BTreeMap<String, u64>;

#[derive(Default, Serialize)]
pub struct Summary {
    pub servers: BTreeMap<String, Totals>,
}

#[derive(Default, Serialize)]
pub struct Totals {
    sessions: usize,
    withheld: usize,
    /// Calls that were sent, by tool, or by method for the others.
    calls: Counts,
    /// Calls that were refused, by the check that refused them.
    refusals: Counts,
    redacted: Counts,
    hosts_reached: Counts,
    hosts_refused: Counts,
}

impl Summary {
    pub fn of(files: &[LogFile], filter: &Filter) -> Result<Self> {
        let mut summary = Self::default();
        select(files, filter, |line| {
            summary.add(line);
            Ok(())
        })?;
        Ok(summary)
    }

    fn add(&mut self, line: &LogLine) {
        let totals = self.servers.entry(line.text("server").to_owned()).or_default();
        let add = |counts: &mut Counts, key: &str, number| {
            *counts.entry(key.to_owned()).or_default() += number
        };
        let endpoint = || format!("{}:{}", line.text("host"), line.fields["port"]);
        match (line.text("event"), line.is_denial()) {
            ("session.start", _) => {
                totals.sessions += usize::from(line.text("purpose") == "session")
            }
            ("server.withheld", _) => totals.withheld += 1,
            ("server.start", _) if line.text("runtime") == "http" => {
                add(&mut totals.hosts_reached, line.text("host"), 1)
            }
            ("mcp.call", false) if line.text("method") == "tools/call" => {
                add(&mut totals.calls, line.text("name"), 1)
            }
            ("mcp.call", false) => add(&mut totals.calls, line.text("method"), 1),
            ("mcp.call", true) => add(&mut totals.refusals, line.text("check"), 1),
            ("mcp.egress", false) => add(&mut totals.hosts_reached, &endpoint(), 1),
            ("mcp.egress", true) => add(&mut totals.hosts_refused, &endpoint(), 1),
            ("mcp.result", _) => {
                let classes = line.fields["redacted"].as_array().into_iter().flatten();
                classes.flat_map(|it| it.as_str()).for_each(|it| add(&mut totals.redacted, it, 1));
            }
            ("session.end", _) => {
                for (key, counts) in [
                    ("unlogged_allowed", &mut totals.hosts_reached),
                    ("unlogged_refused", &mut totals.hosts_refused),
                ] {
                    if let Some(number @ 1..) = line.fields["egress"][key].as_u64() {
                        add(counts, "(counted only)", number);
                    }
                }
            }
            _ => {}
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.servers.is_empty() {
            return f.write_str("the log has no such events");
        }
        self.servers
            .iter()
            .try_for_each(|(name, totals)| writeln!(f, "{}: {totals}", excerpt(name)))
    }
}

impl Totals {
    /// How many calls were sent, and how many refused.
    pub fn calls(&self) -> (u64, u64) {
        (self.calls.values().sum(), self.refusals.values().sum())
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&count(self.sessions, "session"))?;
        if self.withheld > 0 {
            write!(f, ", withheld {}", count(self.withheld, "time"))?;
        }
        for (label, counts) in [
            ("calls", &self.calls),
            ("refusals", &self.refusals),
            ("redacted", &self.redacted),
            ("hosts reached", &self.hosts_reached),
            ("hosts refused", &self.hosts_refused),
        ] {
            let parts: Vec<_> =
                counts.iter().map(|(key, number)| format!("{} {number}", excerpt(key))).collect();
            let detail =
                if parts.is_empty() { String::new() } else { format!("  ({})", parts.join(", ")) };
            write!(f, "\n  {label:<14}{:>6}{detail}", counts.values().sum::<u64>())?;
        }
        Ok(())
    }
}
