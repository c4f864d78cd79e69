//! The part of a request that may go to the server. Fields that are not named here stay behind.

use crate::base::json::{Object, ObjectWriter};
use crate::enforce::guard::refusal::{Check, Refusal};
use crate::enforce::guard::served::Served;
use crate::mcp::manifest::is_app_page;
use crate::mcp::protocol::Request;
use crate::policy::config::Effect;

pub struct Outgoing<'a> {
    /// Only a tool has one.
    pub effect: Option<Effect>,
    fields: Vec<(&'static str, &'a str)>,
}

pub fn is_offered(request: &Request, served: &Served) -> bool {
    Outgoing::of(&request.method, &request.fields(), served).is_ok()
}

impl<'a> Outgoing<'a> {
    pub fn of(method: &str, params: &Object<'a>, served: &Served) -> Result<Self, Refusal> {
        let require = |holds: bool, reason: &str| {
            holds.then_some(()).ok_or_else(|| Check::NotOffered.refuse(reason))
        };
        let name = params.string("name").unwrap_or_default();
        let mut effect = None;
        let keys: &[&str] = match method {
            "tools/call" => {
                if served.withheld_tools.contains(&*name) {
                    return Err(Check::Drift
                        .refuse("That tool is withheld, because it changed since approval."));
                }
                effect = served.tools.get(&*name).map(|tool| tool.effect);
                require(
                    effect.is_some(),
                    "That tool is off or unknown. Only the user can turn a tool on.",
                )?;
                &["name", "arguments"]
            }
            "prompts/get" => {
                require(served.prompts.contains(&*name), "That prompt is not offered.")?;
                &["name", "arguments"]
            }
            "completion/complete" => {
                let target = params.object("ref").unwrap_or_default();
                let is_known = match target.string("type").as_deref() {
                    Some("ref/prompt") => {
                        target.string("name").is_some_and(|name| served.prompts.contains(&*name))
                    }
                    _ => target.string("uri").is_some_and(|uri| served.templates.contains(&*uri)),
                };
                require(
                    served.features.completions && is_known,
                    "There are no completions for that.",
                )?;
                &["ref", "argument", "context"]
            }
            "resources/list" => &[],
            _ => {
                let is_offered = if method == "resources/read" {
                    served.features.resources
                } else {
                    served.features.subscribe
                };
                let is_plain = params.string("uri").is_some_and(|uri| !is_app_page(&uri));
                require(is_offered && is_plain, "That resource is not offered.")?;
                &["uri"]
            }
        };
        if params.get("arguments").is_some_and(|arguments| !arguments.starts_with('{')) {
            return Err(Check::Arguments.refuse("The arguments must be a JSON object."));
        }
        Ok(Self {
            effect,
            fields: keys.iter().filter_map(|key| Some((*key, params.get(key)?))).collect(),
        })
    }

    /// The JSON text of everything that the caller chose. A name is one of the approved ones.
    pub fn values(&self) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(|(key, _)| *key != "name").map(|(_, value)| *value)
    }

    pub fn params(&self) -> ObjectWriter {
        let mut params = ObjectWriter::new();
        for (key, value) in &self.fields {
            params.json(key, value);
        }
        params
    }

    /// What a confirm shows.
    pub fn shown(&self) -> String {
        match self.effect {
            Some(_) => self.values().next().unwrap_or("{}").to_owned(),
            None => self.params().finish(),
        }
    }
}
