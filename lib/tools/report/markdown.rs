//! The report as Markdown. Text from a server, a config or a log stands only in code blocks and spans.

use std::fmt;

use super::{Report, Server, Tool};
use crate::base::layout;
use crate::base::text::{code_block, code_cell, code_span, count, one_line};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = |path: &std::path::PathBuf| code_span(&path.to_string_lossy());
        let policies: Vec<_> = self.policies.iter().map(path).collect();
        let policies = if policies.is_empty() { "none".to_owned() } else { policies.join(", ") };
        writeln!(
            f,
            "# MCP servers\n\nWritten by mcp-confine {} at {}.\n",
            self.toolkit, self.time
        )?;
        writeln!(f, "- Config: {}\n- Workspace: {}", path(&self.config), path(&self.workspace))?;
        writeln!(f, "- Policies: {policies}")?;
        match &self.since {
            Some(since) => writeln!(f, "- Period: since {since}")?,
            None => writeln!(f, "- Period: all that the log still holds")?,
        }
        writeln!(f, "\n| Server | State | Source | Runs | Proof | Calls | Refused |")?;
        writeln!(f, "|---|---|---|---|---|---|---|")?;
        for Server { row, proof, activity, .. } in &self.servers {
            let proof =
                proof.as_ref().map_or("none", |it| if it.holds { "holds" } else { "FAILS" });
            let (source, runs) = (code_cell(&row.source), row.runtime.as_deref().unwrap_or("-"));
            let (name, state, (calls, refused)) = (&row.name, row.state, activity.calls());
            writeln!(
                f,
                "| `{name}` | {state} | {source} | {runs} | {proof} | {calls} | {refused} |"
            )?;
        }
        self.servers.iter().try_for_each(|server| write!(f, "\n{server}"))?;
        if !self.others.is_empty() {
            writeln!(f, "\n## Servers that are in the log and not in this config")?;
        }
        for (name, activity) in &self.others {
            write!(f, "\n{}", code_block(&format!("{}: {activity}", one_line(name))))?;
        }
        write!(f, "\n## The log\n\n{}", code_block(&self.log.to_string()))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let row = &self.row;
        writeln!(f, "## `{}`: {}", row.name, row.state)?;
        let mut section = |heading: &str, text: &str| match text {
            "" => Ok(()),
            text => write!(f, "\n### {heading}\n\n{}", code_block(text)),
        };
        section("Why it is not ready", &one_line(row.reason.as_deref().unwrap_or_default()))?;
        section("Source and grants", &self.granted.to_string())?;
        if let Some(pinned) = &self.pinned {
            let mut text = format!("manifest {}\n", one_line(&pinned.manifest));
            for (noun, names) in
                [("package", &pinned.packages), ("install script", &pinned.install_scripts)]
            {
                if !names.is_empty() {
                    let heading = format!("{}:\n", count(names.len(), noun));
                    text += &(heading + &layout::hanging("  ", &one_line(&names.join(", "))));
                }
            }
            section("Pinned", &text)?;
        }
        let line = |Tool { name, effect, confirmed }: &Tool| {
            vec![one_line(name).into_owned(), effect.to_string(), format!("confirmed: {confirmed}")]
        };
        let tools: Vec<_> = self.enabled_tools.iter().map(line).collect();
        section(
            "Tools that are on",
            &if tools.is_empty() { "none".into() } else { layout::columns("", &tools) },
        )?;
        let proof = self.proof.as_ref().map(ToString::to_string);
        let lack = || format!("None: {}", one_line(self.no_proof.as_deref().unwrap_or_default()));
        section("Proof, and the limits in force", &proof.unwrap_or_else(lack))?;
        section("What it did", &self.activity.to_string())
    }
}
