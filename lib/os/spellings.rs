//! The names that a disk which ignores case takes for one another.
//!
//! Such a disk folds case as Unicode does, so `.mcp.jſon` is `.mcp.json` there.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Every character outside ASCII whose folded form is in ASCII.
#[rustfmt::skip]
const FOLDS: [(char, &str); 11] = [
    ('ſ', "s"), ('\u{212a}', "k"), ('ß', "ss"), ('ẞ', "ss"), ('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"),
    ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('ﬅ', "st"), ('ﬆ', "st"),
];

/// The number of spellings doubles with each `s` and `k`. Only a name from git's config can have this many.
const MOST_SPELLINGS: usize = 256;

/// The one form that all spellings of an ASCII name have.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub fn folded(path: impl AsRef<Path>) -> PathBuf {
    let lowered = path.as_ref().as_os_str().to_ascii_lowercase();
    if lowered.is_ascii() {
        return lowered.into();
    }
    let mut bytes = Vec::new();
    for chunk in lowered.as_bytes().utf8_chunks() {
        let replace = |text: String, (other, ascii): &(char, &str)| text.replace(*other, ascii);
        bytes.extend(FOLDS.iter().fold(chunk.valid().to_owned(), replace).bytes());
        bytes.extend(chunk.invalid());
    }
    OsString::from_vec(bytes).into()
}

/// The spellings of a name that use characters outside ASCII, with the rest in lower case. `None`
/// if they cannot be listed, because they are too many or the name itself is not ASCII.
pub fn outside_ascii(name: &OsStr) -> Option<Vec<String>> {
    let name = name.to_str().filter(|name| name.is_ascii())?.to_ascii_lowercase();
    let (mut begun, mut whole) = (vec![(String::new(), name.as_str())], Vec::new());
    while let Some((start, rest)) = begun.pop() {
        let Some((first, after)) = rest.split_at_checked(1) else {
            whole.extend((start != name).then_some(start));
            if whole.len() > MOST_SPELLINGS {
                return None;
            }
            continue;
        };
        begun.push((format!("{start}{first}"), after));
        for (other, ascii) in FOLDS {
            begun.extend(rest.strip_prefix(ascii).map(|after| (format!("{start}{other}"), after)));
        }
    }
    Some(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_listed_and_folds_to_the_name() {
        let of = |name: &str| outside_ascii(name.as_ref());
        assert_eq!(of(".mcp.JSON").unwrap(), [".mcp.jſon"]);
        assert_eq!(of(".claude").unwrap(), [""; 0]);
        for (name, count) in [(".husky", 3), ("config", 1), ("Missing", 5), ("offload", 3)] {
            let spellings = of(name).unwrap();
            assert_eq!(spellings.len(), count, "{spellings:?}");
            assert!(spellings.iter().all(|it| folded(it) == folded(name)), "{spellings:?}");
        }
        assert_eq!([of("été"), of(&"s".repeat(255))], [None, None]);
        assert_eq!(folded("/Été/.HUſ\u{212a}Y"), Path::new("/Été/.husky"));
    }
}
