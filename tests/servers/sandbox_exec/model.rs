//! A model of how macOS decides under a Seatbelt profile, from what others have reported of it.
//!
//! The last rule that matches wins, except that a named operation beats a wildcard, and a rule with
//! a filter beats one without. Whatever macOS would reject, or the model does not know, is a panic.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const STRING_BYTES: usize = 1025;

/// `(deny default)` is reported not to cover these, so the model allows them unless they are named.
#[rustfmt::skip]
const NOT_COVERED: &[&str] = &[
    "system-fcntl", "process-info", "file-link", "file-clone", "file-map-executable", "nvram",
    "iokit-get-properties",
];

/// What an operation is aimed at.
#[derive(Clone, Copy, Debug)]
pub enum Object<'a> {
    /// By the path that the kernel has for it, with no links.
    File(&'a Path),
    Folder(&'a Path),
    /// A filter's name with the value that it would match, such as `("target", "self")`.
    Other(&'a str, &'a str),
}

#[derive(Debug)]
enum Form {
    Word(String),
    Text(Vec<u8>),
    List(Vec<Form>),
}

struct Rule {
    allows: bool,
    operations: Vec<String>,
    filters: Vec<Form>,
}

pub struct Model(Vec<Rule>);

impl Model {
    /// `parameters` are the `-DNAME=VALUE` options of `sandbox-exec`.
    pub fn new(profile: &str, parameters: &[OsString]) -> Self {
        let parameters = parameters.iter().map(|word| {
            let setting = word.as_bytes().strip_prefix(b"-D").unwrap();
            let end = setting.iter().position(|byte| *byte == b'=').unwrap();
            (&setting[..end], &setting[end + 1..])
        });
        assert!(profile.starts_with("(version 1)\n"));
        let forms = parse(&mut format!("{profile}\n)").as_str(), &parameters.collect());
        let rule = |form| {
            let Form::List(parts) = form else { panic!("{form:?} is no rule") };
            let (words, filters): (Vec<_>, _) =
                parts.into_iter().partition(|part| matches!(part, Form::Word(_)));
            let mut operations: Vec<_> = words.iter().map(|it| it.word().to_owned()).collect();
            let verdict = operations.remove(0);
            assert!(["allow", "deny"].contains(&verdict.as_str()), "{verdict}");
            Rule { allows: verdict == "allow", operations, filters }
        };
        Self(forms.into_iter().skip(1).map(rule).collect())
    }

    pub fn allows(&self, operation: &str, object: Object) -> bool {
        let is_covered = !NOT_COVERED.iter().any(|start| operation.starts_with(start));
        let closeness = |name: &String| match name.strip_suffix('*') {
            Some(start) => operation.starts_with(start).then_some(1),
            None if name == "default" => is_covered.then_some(0),
            None => (name == operation).then_some(2),
        };
        let matching = self.0.iter().filter_map(|rule| {
            let closeness = rule.operations.iter().filter_map(closeness).max()?;
            let has_filters = !rule.filters.is_empty();
            let applies = !has_filters || rule.filters.iter().any(|it| it.matches(object));
            applies.then_some(((closeness, has_filters), rule.allows))
        });
        // Of equals, this gives the last.
        matching.max_by_key(|(rank, _)| *rank).is_none_or(|(_, allows)| allows)
    }
}

/// Reads forms up to a closing bracket.
fn parse(rest: &mut &str, parameters: &HashMap<&[u8], &[u8]>) -> Vec<Form> {
    let mut forms = Vec::new();
    loop {
        let text = rest.trim_start();
        let (first, after) = text.split_at(1);
        *rest = after;
        let form = match first {
            ")" => return forms,
            ";" => {
                *rest = after.split_once('\n').unwrap().1;
                continue;
            }
            "(" => match parse(rest, parameters) {
                list if list[0].word() == "param" => Form::Text(parameters[list[1].bytes()].into()),
                list => Form::List(list),
            },
            "\"" => {
                let (string, after) = after.split_once('"').unwrap();
                assert!(!string.contains(['\\', '\n']), "the model reads no escapes: {string}");
                *rest = after;
                Form::Text(string.into())
            }
            _ => {
                let (word, after) = text.split_at(text.find([' ', '\n', '(', ')']).unwrap());
                *rest = after;
                Form::Word(word.into())
            }
        };
        assert!(!matches!(&form, Form::Text(text) if text.len() > STRING_BYTES), "too long");
        forms.push(form);
    }
}

impl Form {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Word(word) => word.as_bytes(),
            Self::Text(text) => text,
            Self::List(_) => panic!("{self:?} is no value"),
        }
    }

    fn word(&self) -> &str {
        str::from_utf8(self.bytes()).unwrap()
    }

    fn matches(&self, object: Object) -> bool {
        let Self::List(parts) = self else { panic!("{self:?} is no filter") };
        let (name, values) = (parts[0].word(), &parts[1..]);
        let folded =
            |path: &[u8]| PathBuf::from(std::ffi::OsStr::from_bytes(path).to_ascii_lowercase());
        match (name, object) {
            ("require-all", _) => values.iter().all(|it| it.matches(object)),
            ("require-not", _) => !values[0].matches(object),
            ("subpath" | "literal", Object::File(path) | Object::Folder(path)) => {
                assert!(!values[0].bytes().ends_with(b"/") || name == "literal", "{self:?}");
                let (path, named) =
                    (folded(path.as_os_str().as_bytes()), folded(values[0].bytes()));
                path == named || (name == "subpath" && path.starts_with(named))
            }
            ("vnode-type", Object::Folder(_)) => values[0].word() == "DIRECTORY",
            ("remote", Object::Other("remote", given)) => {
                let address = values[1].word();
                assert!(address.starts_with("localhost:"), "{self:?} does not parse, or is wide");
                given == format!("{} {address}", values[0].word())
            }
            (_, Object::Other(kind, given)) if name.strip_suffix("-prefix") == Some(kind) => {
                given.starts_with(values[0].word())
            }
            (_, Object::Other(kind, given)) if name == kind => values.iter().any(|value| {
                value.word() == given || (value.word(), given) == ("same-sandbox", "self")
            }),
            _ => {
                #[rustfmt::skip]
                let known = [
                    "subpath", "literal", "vnode-type", "remote", "target", "global-name", "sysctl-name",
                    "xpc-service-name", "ipc-posix-name", "fcntl-command",
                ];
                assert!(known.contains(&name.trim_end_matches("-prefix")), "{self:?} is unknown");
                false
            }
        }
    }
}
