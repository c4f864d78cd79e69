//! Two texts compared word by word, as `old [-words-]{+replaced+} here`.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Replace, myers};
use similar::{DiffOp, DiffableStr};

use crate::base::input_limits::KIB;
use crate::base::text::one_line;

/// Unchanged words and spaces shown on each side of a change.
const CONTEXT: usize = 10;
/// The longest text that is compared word by word, which takes dozens of bytes for each word.
const MOST_BYTES: usize = 512 * KIB;

/// Marks the words that differ. After `timeout`, the rest is shown as one replacement.
pub fn compare(old: &str, new: &str, timeout: Duration) -> String {
    let is_short = |old: &str, new: &str| old.len() + new.len() <= MOST_BYTES;
    if is_short(old, new) {
        return by_words(old, new, timeout);
    }
    let start = shared_bytes(old.chars().zip(new.chars()));
    let (old, new) = (&old[start..], &new[start..]);
    let end = shared_bytes(old.chars().rev().zip(new.chars().rev()));
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    let middle = match is_short(old, new) {
        true => by_words(old, new, timeout),
        false => one_line(&mark(&mut old.to_owned(), &mut new.to_owned())).into_owned(),
    };
    let ellipsis = |left_out| if left_out > 0 { "…" } else { "" };
    [ellipsis(start), &middle, ellipsis(end)].concat()
}

fn shared_bytes(pairs: impl Iterator<Item = (char, char)>) -> usize {
    pairs.take_while(|(old, new)| old == new).map(|(c, _)| c.len_utf8()).sum()
}

fn by_words(old: &str, new: &str, timeout: Duration) -> String {
    let (old_words, new_words) = (old.tokenize_words(), new.tokenize_words());
    let (mut shown, mut removed, mut added) = (String::new(), String::new(), String::new());
    let operations = operations(&old_words, &new_words, timeout);
    for (index, operation) in operations.iter().enumerate() {
        let (was, is) = (&old_words[operation.old_range()], &new_words[operation.new_range()]);
        let (is_first, is_last) = (index == 0, index + 1 == operations.len());
        // A lone space between two changes would cut one rewritten phrase into many.
        let only_joins = was == [" "] && !is_first && !is_last;
        if !matches!(operation, DiffOp::Equal { .. }) || only_joins {
            removed += &was.concat();
            added += &is.concat();
            continue;
        }
        shown += &mark(&mut removed, &mut added);
        let keep = |wanted: bool| if wanted { CONTEXT } else { 0 };
        let (head, tail) = (keep(!is_first), keep(!is_last));
        if was.len() > head + tail + 2 {
            shown.extend([&was[..head].concat(), "…", &was[was.len() - tail..].concat()]);
        } else {
            shown += &was.concat();
        }
    }
    shown += &mark(&mut removed, &mut added);
    one_line(&shown).into_owned()
}

/// Computes the diff. It avoids `TextDiff`, which would link every algorithm into the guard.
fn operations(old: &[&str], new: &[&str], timeout: Duration) -> Vec<DiffOp> {
    let mut found = Replace::new(Capture::new());
    let deadline = Some(Instant::now() + timeout);
    let Ok(()) = myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), deadline);
    found.into_inner().into_ops()
}

fn mark(removed: &mut String, added: &mut String) -> String {
    let wrap = |words: String, open, close| {
        if words.is_empty() { words } else { format!("{open}{words}{close}") }
    };
    wrap(std::mem::take(removed), "[-", "-]") + &wrap(std::mem::take(added), "{+", "+}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(old: &str, new: &str) -> String {
        super::compare(old, new, Duration::from_secs(60))
    }

    #[test]
    fn without_patience_all_that_changed_is_still_shown() {
        let shown = super::compare("a b c d e", "a x c y e", Duration::ZERO);
        assert_eq!(shown, "a [-b c d-]{+x c y+} e");
    }

    #[test]
    fn a_change_keeps_a_few_words_around_it() {
        let old = "one two three four five six seven eight nine ten";
        let new = "one two three four five six seven eight nine and\u{200b} more";
        assert_eq!(compare(old, new), "…five six seven eight nine [-ten-]{+and<U+200B> more+}");
    }

    #[test]
    fn a_very_long_text_still_shows_all_that_changed() {
        let filler = "é ".repeat(MOST_BYTES / 3 + 1);
        let [old, new] = ["ebb", "flood"].map(|word| format!("{filler}{word} {filler}"));
        assert_eq!(compare(&old, &new), "…[-ebb-]{+flood+}…");
        assert_eq!(compare("ebb", &filler), format!("[-ebb-]{{+{filler}+}}"));
    }
}
