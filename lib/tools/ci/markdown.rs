//! The gate's report for a pull request or a job summary.

use super::{Report, Verdict};
use crate::base::text::code_block;

/// Renders the report. A server's text appears only inside code blocks; names and verdicts are our
/// own.
pub fn markdown(report: &Report) -> String {
    let mut text =
        format!("## MCP servers: {}\n\n| Server | Verdict |\n|---|---|\n", report.verdict);
    for finding in &report.servers {
        let mark = if finding.unconfined { ", UNCONFINED" } else { "" };
        text += &format!("| `{}` | {}{mark} |\n", finding.server, finding.verdict);
    }
    for finding in report.servers.iter().filter(|finding| finding.verdict != Verdict::Approved) {
        let detail = code_block(&format!("{}\n{}", finding.reason, finding.drift));
        text += &format!("\n### `{}`: {}\n\n{detail}", finding.server, finding.verdict);
    }
    if !report.policies.is_empty() {
        let files: Vec<_> = report.policies.iter().map(|file| file.to_string_lossy()).collect();
        text += &format!("\nPolicies applied:\n\n{}", code_block(&files.join("\n")));
    }
    text
}
