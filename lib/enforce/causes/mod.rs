//! The likely causes of a server that does not start, build or serve a call, each with its fix.
//!
//! A cause is guessed from text that the server wrote, so a fix is only ever a suggestion.

mod evidence;
mod fix;
mod known;

use crate::policy::config::{Entry, Transport};
pub use evidence::Evidence;
pub use fix::{Change, Diagnosed, Fix};
use known::Cause;

/// What the model is told of the likely cause of a failed call, if one fits.
pub fn note_on_call(entry: &Entry, arguments: &str, reply: &str) -> Option<String> {
    let evidence = |text| Evidence { entry, text, refused: None }.diagnose(known::IN_A_CALL);
    // An error that only repeats what was asked for, such as a path, says nothing of the server.
    let is_own = || entry.transport() != Transport::HostProcess && evidence(arguments).is_none();
    let found = evidence(reply).filter(|_| is_own())?;
    let (cause, fix) = (&found.cause, found.fix_in_words());
    Some(format!("A likely cause is the server's sandbox: {cause}. The user can mend that: {fix}"))
}

impl Evidence<'_> {
    /// The failure as an error, which is a [`Diagnosed`] if a cause fits.
    pub fn into_error(self) -> anyhow::Error {
        self.diagnose(known::AT_A_START)
            .map_or_else(|| anyhow::Error::msg(self.text.to_owned()), Into::into)
    }

    fn diagnose(&self, causes: &[Cause]) -> Option<Diagnosed> {
        let has_sign = |cause: &&Cause| {
            cause.signs.is_empty() || cause.signs.iter().any(|sign| self.text.contains(sign))
        };
        let found = causes.iter().filter(has_sign).find_map(|cause| (cause.explain)(self));
        let (cause, fix) = found.filter(|_| self.entry.url.is_none())?;
        let (failure, name) = (self.text.to_owned(), self.entry.name.clone());
        Some(Diagnosed { failure, cause, fix, name, is_new: false })
    }
}
