//! What must hold of a server's credentials before it is started.

use anyhow::Result;

use super::witness::Witness;
use crate::base::cli::Refusal;
use crate::base::secrets::SHORTEST_VALUE;
use crate::enforce::credentials;
use crate::policy::config::Binding;
use crate::policy::spec::Spec;

/// Logs each look-up of a binding, and learns the values so that they can be redacted.
pub fn admit_credentials(spec: &Spec, bindings: &[Binding], witness: &Witness) -> Result<()> {
    let verdicts = credentials::verdicts(spec, bindings);
    verdicts.iter().for_each(|verdict| witness.observe(verdict));
    if let Some(reason) = credentials::first_refusal(&verdicts) {
        return Err(Refusal(reason.to_owned()).into());
    }
    for name in witness.known.learn_own(spec)? {
        witness.tell(format_args!(
            "`{name}` is shorter than {SHORTEST_VALUE} characters, so it cannot be redacted"
        ));
    }
    Ok(())
}
