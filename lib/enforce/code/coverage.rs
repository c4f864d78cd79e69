//! What a pin covers and what it leaves out, in words for the review.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::finder::Finder;
use super::integrity::MOST_LINES;
use super::local::Local;
use super::named::{Mounts, has_code_ending, is_interpreter, named_by};
use crate::base::{files, text};
use crate::policy::config::{Access, Source};
use crate::policy::spec::Spec;

#[derive(Default)]
pub struct Coverage {
    /// The single files of local code that are pinned.
    pub files: Vec<String>,
    /// What the entry points at that could be code, and is not pinned.
    pub gaps: Vec<String>,
}

/// Describes what the pin covers. Call it after a pull, which records a folder's links.
pub fn coverage(spec: &Spec) -> Result<Coverage> {
    let mounts = Mounts::of(spec);
    let shown = |path: &Path| text::one_line(&path.to_string_lossy()).to_string();
    let with_access = |real: &Path| match mounts.access(real) {
        Some(Access::Write) => format!("{} (it can WRITE there)", shown(real)),
        _ => shown(real),
    };
    let (mut files, mut gaps) = (Vec::new(), BTreeSet::new());
    match spec.entry.source() {
        Source::Remote(_) => return Ok(Coverage::default()),
        Source::Package(_) | Source::Image(_) => {
            let named = named_by(spec, &spec.entry.command).into_iter();
            let code = named.filter(|it| it.is_code && mounts.access(&it.real).is_some());
            gaps.extend(code.map(|it| format!("the code in {}", with_access(&it.real))));
        }
        Source::Folder(_) | Source::Program(_) => {
            let local = Local::of(spec, &mut Finder::recalling(spec)?)?;
            let pinned = local.pinned_files();
            files.extend(pinned.iter().map(|file| shown(file)));
            let folders = pinned.iter().map(|file| files::folder_of(file));
            for folder in folders.filter(|folder| mounts.access(folder).is_some()) {
                gaps.insert(format!("any code that it loads from {}", with_access(folder)));
            }
            for data in local.named.iter().filter(|it| !it.is_code) {
                gaps.insert(format!("any code that it loads from {}", with_access(&data.real)));
            }
            for (link, real) in local.links_out(&spec.places) {
                if !is_interpreter(&link) && !pinned.contains(&real.as_path()) {
                    let (link, real) = (shown(&link), with_access(&real));
                    gaps.insert(format!("what the link {link} leads to, {real}"));
                }
            }
            let program = files::resolved(&local.program);
            if local.program.is_absolute()
                && !local.covers(&program)
                && !is_interpreter(&local.program)
            {
                gaps.insert(format!("the program {}", shown(&program)));
            }
        }
    }
    // The private home is writable, and lasts from one start to the next.
    let words = spec.entry.command.iter().chain(&spec.entry.args).chain(spec.entry.env.values());
    for word in words.filter(|word| word.contains("${home}") && has_code_ending(Path::new(word))) {
        gaps.insert(format!("the code in {}, in its private home", text::excerpt(word)));
    }
    let mut gaps = Vec::from_iter(gaps);
    if gaps.len() > MOST_LINES {
        let more = gaps.split_off(MOST_LINES).len();
        gaps.push(format!("and {more} more"));
    }
    Ok(Coverage { files, gaps })
}
