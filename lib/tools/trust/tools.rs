//! Which tools are on, and with which effect.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use wildmatch::WildMatch;

use crate::base::json::Json;
use crate::base::text;
use crate::mcp::manifest::{Kind, Manifest};
use crate::policy::config::{Ask, Effect, ToolPolicy};

pub type Tools = BTreeMap<String, ToolPolicy>;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Tools (where several patterns match, the most exact wins)")]
pub struct ToolArgs {
    /// Turn matching tools on as `read`: their calls pass without a question
    #[arg(long, value_name = "GLOB")]
    pub read: Vec<String>,

    /// Turn matching tools on as `write`: each call is confirmed
    #[arg(long, value_name = "GLOB")]
    pub write: Vec<String>,

    /// How often the tools that --write names are confirmed: always, once per session, or never
    #[arg(long, value_name = "WHEN", requires = "write")]
    pub ask: Option<Ask>,

    /// Turn matching tools on with no stated effect: each call is confirmed
    #[arg(long, value_name = "GLOB")]
    pub undeclared: Vec<String>,

    /// Turn matching tools off
    #[arg(long, value_name = "GLOB")]
    pub off: Vec<String>,

    /// Turn on every tool that is not yet decided, with the effect that the server claims for it
    #[arg(long)]
    pub accept_hints: bool,
}

impl ToolArgs {
    pub(crate) fn is_empty(&self) -> bool {
        !self.accept_hints && self.patterns().next().is_none()
    }

    /// The patterns with their effects, in rising order of strictness. `None` turns a tool off.
    fn patterns(&self) -> impl Iterator<Item = (&str, Option<Effect>)> {
        [
            (&self.read, Some(Effect::Read)),
            (&self.write, Some(Effect::Write)),
            (&self.undeclared, Some(Effect::Undeclared)),
            (&self.off, None),
        ]
        .into_iter()
        .flat_map(|(patterns, effect)| patterns.iter().map(move |it| (it.as_str(), effect)))
    }

    pub(crate) fn apply(&self, tools: &mut Tools, manifest: &Manifest) -> Result<()> {
        for (pattern, _) in self.patterns().filter(|(pattern, _)| *pattern != "*") {
            let (glob, mut all) = (WildMatch::new(pattern), manifest.items(Kind::Tool));
            ensure!(all.any(|(name, _)| glob.matches(name)), no_match(manifest, pattern));
        }
        let exactness = |pattern: &str| pattern.chars().filter(|c| !"*?".contains(*c)).count();
        for (name, tool) in manifest.items(Kind::Tool) {
            let matches = self.patterns().filter(|it| WildMatch::new(it.0).matches(name));
            // Among equally specific patterns this picks the last, which is the strictest.
            match matches.max_by_key(|(pattern, _)| (*pattern == name, exactness(pattern))) {
                Some((_, effect)) => {
                    set(tools, name, effect);
                    if let (Some(policy), Some(Effect::Write)) = (tools.get_mut(name), effect) {
                        policy.ask = self.ask.or(policy.ask);
                    }
                }
                None if self.accept_hints && !tools.contains_key(name) => {
                    set(tools, name, Some(claimed_effect(tool)));
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// The error for a pattern that matches no tool.
pub fn no_match(manifest: &Manifest, pattern: &str) -> String {
    let nearest = text::nearest(pattern, manifest.items(Kind::Tool).map(|(name, _)| name));
    let hint = nearest.map(|name| format!("; did you mean `{}`?", text::excerpt(name)));
    format!("no tool matches `{}`{}", text::excerpt(pattern), hint.unwrap_or_default())
}

/// Sets a tool's effect. `None` turns the tool off.
pub fn set(tools: &mut Tools, name: &str, effect: Option<Effect>) {
    let policy = tools.entry(name.to_owned()).or_default();
    policy.on = effect.is_some();
    policy.effect = effect.unwrap_or(policy.effect);
}

/// A tool's effect, or `None` if it is off.
pub fn effect_of(tools: &Tools, name: &str) -> Option<Effect> {
    tools.get(name).filter(|policy| policy.on).map(|policy| policy.effect)
}

pub fn hint(tool: &Json, name: &str) -> Option<bool> {
    match tool.get("annotations")?.get(name)? {
        Json::Bool(claimed) => Some(*claimed),
        _ => None,
    }
}

/// The effect that a tool's annotations claim. If it claims both read-only and destructive, the
/// latter wins.
pub fn claimed_effect(tool: &Json) -> Effect {
    match (hint(tool, "readOnlyHint"), hint(tool, "destructiveHint")) {
        (Some(true), None | Some(false)) => Effect::Read,
        (None, None) => Effect::Undeclared,
        _ => Effect::Write,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effects(args: ToolArgs, mut tools: Tools) -> Vec<Option<Effect>> {
        let manifest = Manifest::parse(
            r#"{"tools": [{"name": "drop", "annotations": {"readOnlyHint": false}},
                {"name": "get_a", "annotations": {"readOnlyHint": true}}, {"name": "get_b"}]}"#,
        );
        args.apply(&mut tools, &manifest.unwrap()).unwrap();
        ["drop", "get_a", "get_b"].map(|name| effect_of(&tools, name)).into()
    }

    #[test]
    fn the_most_exact_pattern_wins_and_then_the_strictest() {
        let args = ToolArgs {
            read: vec!["*".into(), "get_*".into()],
            write: vec!["*".into()],
            off: vec!["get_b".into()],
            ..ToolArgs::default()
        };
        assert_eq!(effects(args, Tools::new()), [Some(Effect::Write), Some(Effect::Read), None]);
    }

    #[test]
    fn hints_never_override_a_decision() {
        let mut decided = Tools::new();
        set(&mut decided, "get_a", None);
        let args = ToolArgs { accept_hints: true, ..ToolArgs::default() };
        assert_eq!(effects(args, decided), [Some(Effect::Write), None, Some(Effect::Undeclared)]);
    }
}
