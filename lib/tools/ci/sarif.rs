//! The gate's report as SARIF 2.1.0, for code-scanning annotations on the config.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{Finding, Report, UNCONFINED, Verdict};
use crate::base::text::one_line;
use crate::base::{digest, files};
use crate::policy::spec::Catalog;

const RULES: [(&str, &str); 7] = [
    ("code-drift", "The code of an MCP server changed since it was approved."),
    ("grants-drift", "An MCP server is granted more than was approved."),
    (
        "manifest-drift",
        "The tools, prompts or instructions of an MCP server changed since approval.",
    ),
    ("unapproved", "An MCP server is in the config but not in the lock."),
    ("could-not-tell", "An MCP server could not be compared with the lock."),
    ("forbidden", "A policy forbids what an MCP server is granted."),
    ("unconfined", "An MCP server runs as a host process, with no sandbox."),
];

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(report: &Report, catalog: &Catalog) -> Value {
    let uri = config_uri(catalog);
    let mut results = Vec::new();
    for finding in &report.servers {
        let line = catalog.config.line_of(&finding.server);
        let unconfined = finding.unconfined.then(|| ("unconfined", UNCONFINED.to_owned()));
        results.extend(messages(finding).into_iter().chain(unconfined).map(|(rule, message)| {
            let text = plain_text(&format!("{}: {message}", finding.server));
            json!({
                "ruleId": rule,
                "level": if rule == "unconfined" { "warning" } else { "error" },
                "partialFingerprints": {"change/v1": digest::file_name_for(&text)},
                "message": {"text": text},
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}],
            })
        }));
    }
    let rules = RULES.map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "mcp-hash", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            // GitHub drops every result of an unsuccessful run. A server that could not be checked
            // has a result of its own instead.
            "invocations": [{"executionSuccessful": true}],
            "results": results,
        }],
    })
}

fn messages(finding: &Finding) -> Vec<(&'static str, String)> {
    let drift = &finding.drift;
    let changes = [("grants-drift", &drift.grants), ("manifest-drift", &drift.manifest)];
    let changes = changes.into_iter().flat_map(|(rule, diff)| {
        diff.0.iter().map(move |change| {
            (rule, format!("{} {}", change.heading(), change.detail().unwrap_or_default()))
        })
    });
    match finding.verdict {
        Verdict::Approved => Vec::new(),
        Verdict::Forbidden => {
            finding.violations.iter().map(|it| ("forbidden", it.to_string())).collect()
        }
        Verdict::Unapproved => vec![("unapproved", finding.reason.clone())],
        Verdict::CouldNotTell => vec![("could-not-tell", finding.reason.clone())],
        Verdict::Drift => {
            drift.code.iter().map(|line| ("code-drift", line.clone())).chain(changes).collect()
        }
    }
}

/// Escapes a message, since SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
fn plain_text(message: &str) -> String {
    let message = one_line(message.trim_end()).replace('\\', "\\\\");
    message.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

/// The config's URI, relative to the workspace if possible, since that is how a code host finds the
/// file.
fn config_uri(catalog: &Catalog) -> String {
    let config = files::resolved(&catalog.places.config);
    let (scheme, path) = config
        .strip_prefix(&catalog.places.workspace)
        .map_or(("file://", &*config), |path| ("", path));
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
}
