//! Keys, and redaction markers, in the arguments of a call.

use std::collections::BTreeSet;

use super::{Outgoing, Refused};
use crate::base::json;
use crate::base::secrets::{MARKER_START, marker, plain};
use crate::enforce::credentials::Question;
use crate::enforce::guard::Guard;
use crate::enforce::guard::offer::Offer;
use crate::policy::config::{Entry, Name, Position};

impl Guard {
    /// The classes of the keys that may go.
    pub(super) fn check_keys(
        &self,
        outgoing: &Outgoing,
        offer: &Offer,
    ) -> Result<Vec<String>, Refused> {
        let scanner =
            self.witness.scanner().map_err(|error| self.could_not_check("key", &error))?;
        let (mut classes, mut issued) = (BTreeSet::new(), None);
        for value in outgoing.values() {
            // The raw text too, where a key can be a number or be folded over the items of a list.
            classes.extend(scanner.find(value, false).iter().map(|hit| hit.class));
            for text in json::each_string(value) {
                classes.extend(scanner.find(&text, true).iter().map(|hit| hit.class));
                self.check_markers(&text, &mut issued)?;
            }
        }
        classes
            .into_iter()
            .map(|class| self.check_class(class, offer).map(|()| class.to_owned()))
            .collect()
    }

    fn check_class(&self, class: &str, offer: &Offer) -> Result<(), Refused> {
        let refusal = |why: &str| {
            Refused::new(
                "key",
                format!("Refused: the arguments hold a credential of class {class}, {why}."),
            )
        };
        let entry = &self.spec.entry;
        // So it is with no network, with any public host, and for a host process.
        if entry.hosts().is_empty() || offer.destination == Entry::UNCONFINED {
            return Err(refusal("and this server has no listed host that it could be bound to"));
        }
        let bindings =
            self.bindings.current().map_err(|error| self.could_not_check("key", &error))?;
        let class: Name = class.parse().map_err(|error| self.could_not_check("key", &error))?;
        for host in entry.hosts() {
            let question = Question {
                class: class.clone(),
                host,
                method: "POST".into(),
                position: Position::Argument,
            };
            let verdict = question.answer(&bindings);
            self.witness.observe(&question.event(entry.name.as_str(), verdict.clone()));
            if !verdict.allowed {
                self.witness.tell_once(format_args!(
                    "refused a call whose arguments hold a key: {}",
                    verdict.reason
                ));
                return Err(refusal("which is not bound to every host that this server reaches"));
            }
        }
        Ok(())
    }

    /// Writing a marker back would overwrite the secret that it stands for.
    /// The classes of the `issued` ones are read when first needed, and once for the whole call.
    fn check_markers(&self, text: &str, issued: &mut Option<Vec<String>>) -> Result<(), Refused> {
        let text = plain::unescaped(text);
        let after_starts = text.split(MARKER_START).skip(1);
        for (class, _) in after_starts.filter_map(|rest| rest.split_once(']')) {
            if issued.is_none() {
                let read = self.provenance.issued_markers();
                *issued = Some(read.map_err(|error| self.could_not_check("marker", &error))?);
            }
            if issued.iter().flatten().any(|known| known == class) {
                let reason = format!(
                    "Refused: the arguments hold {}, which stands for a secret that was hidden from you. \
                     Sending it could overwrite the real value, so leave that part untouched.",
                    marker(class)
                );
                return Err(Refused::new("marker", reason));
            }
        }
        Ok(())
    }
}
