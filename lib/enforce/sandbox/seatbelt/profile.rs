//! The Seatbelt profile of one sandbox: `base.sb`, then its own grants, then its denials.
//!
//! The last rule that matches wins, so no grant follows a denial. There are two exceptions. A named
//! operation beats a wildcard, so each denial names what was granted by name. And a rule with a
//! filter beats one without, so each of these denials has a filter.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::base::text::excerpt;
use crate::enforce::sandbox::view::Exposure;
use crate::os::spellings;

/// The longest path of macOS. A slightly longer string makes the whole profile invalid.
const PATH_BYTES: usize = 1023;

const READ: &str = "file-read* file-map-executable file-clone process-exec";
const WRITE: &str = "file-write* file-link";
const MOVE: &str = "file-write-unlink file-write-create";

/// What a sandbox may do beyond `base.sb`. Each path stands for all that is below it.
#[derive(Default)]
pub struct Rules {
    readable: BTreeSet<PathBuf>,
    writable: BTreeSet<PathBuf>,
    /// These can be neither changed nor made, whether or not they exist.
    held: BTreeSet<PathBuf>,
    hidden: BTreeSet<PathBuf>,
    /// Folders that are held or hidden whole, because no rule can name a path in them.
    pub sealed: BTreeSet<PathBuf>,
    /// The loopback port that leads to the proxy.
    pub port: Option<u16>,
}

pub struct Profile {
    pub text: String,
    /// `-DNAME=PATH`, for each path that is not written in the text.
    pub parameters: Vec<OsString>,
}

impl Rules {
    /// Shows a path, which must have no links in it, or hides it.
    pub fn show(&mut self, path: &Path, exposure: Exposure) -> Result<()> {
        let real = as_the_kernel_names(path);
        if exposure == Exposure::Hidden {
            let real = self.nameable(real);
            self.hidden.insert(real);
        } else if real.as_os_str().len() > PATH_BYTES {
            let shown = excerpt(&path.to_string_lossy());
            bail!("{shown} is longer than the limit of {PATH_BYTES} bytes; move it");
        } else {
            self.readable.insert(real.clone());
            if exposure == Exposure::Write { &mut self.writable } else { &mut self.held }
                .insert(real);
        }
        Ok(())
    }

    /// Keeps a path from being changed or made. It grants nothing.
    pub fn hold(&mut self, path: &Path) {
        let real = self.nameable(as_the_kernel_names(path));
        self.held.insert(real);
    }

    /// Keeps a missing name from being made under its spellings outside ASCII, which the disk takes
    /// for the same name and a rule may not. Where they cannot be listed, its folder is held.
    pub fn hold_other_spellings(&mut self, path: &Path) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        match spellings::outside_ascii(name) {
            Some(others) => others.iter().for_each(|other| self.hold(&folder.join(other))),
            None => {
                self.hold(folder);
                self.sealed.insert(as_the_kernel_names(folder));
            }
        }
    }

    fn nameable(&mut self, mut path: PathBuf) -> PathBuf {
        if path.as_os_str().len() > PATH_BYTES {
            while path.as_os_str().len() > PATH_BYTES && path.pop() {}
            self.sealed.insert(path.clone());
        }
        path
    }

    fn is_in_writable(&self, path: &Path) -> bool {
        path.ancestors().any(|up| self.writable.contains(up))
    }

    pub fn profile(&self) -> Profile {
        let mut out = Profile { text: include_str!("base.sb").into(), parameters: Vec::new() };
        let outermost =
            |path: &&PathBuf| !path.ancestors().skip(1).any(|up| self.readable.contains(up));
        out.add_rule("allow", READ, self.readable.iter().filter(outermost), Profile::tree);
        out.add_rule("allow", WRITE, &self.writable, Profile::tree);
        if let Some(port) = self.port {
            out.text += &format!("\n(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
        }

        let held = self.held.iter().filter(|path| self.is_in_writable(path));
        out.add_rule("deny", WRITE, held.clone(), |out, path| {
            // A mount inside a held folder keeps its own access.
            let inner = self.writable.iter().filter(|it| it.starts_with(path) && *it != path);
            let spared: String =
                inner.map(|it| format!(" (require-not {})", out.tree(it))).collect();
            match spared.is_empty() {
                true => out.tree(path),
                false => format!("(require-all {}{spared})", out.tree(path)),
            }
        });
        out.add_rule("deny", &format!("{READ} {WRITE}"), &self.hidden, Profile::tree);

        // Rules go by path, so a renamed folder would take its files out from under them. The top
        // of a grant stays too, or a link in its place would choose what the next start grants.
        let parents = held.chain(&self.hidden).filter_map(|path| path.parent());
        let tops = self.writable.iter().map(PathBuf::as_path);
        let fixed: BTreeSet<_> = parents.chain(tops).flat_map(Path::ancestors).collect();
        let fixed = fixed.into_iter().filter(|path| self.is_in_writable(path));
        out.add_rule("deny", MOVE, fixed, |out, path| format!("(literal {})", out.string(path)));
        out.add_rule("deny", "file-write-setugid", &self.writable, Profile::tree);
        // A clone of a folder would hold copies of the hidden files in it.
        out.text += "\n(deny file-clone (vnode-type DIRECTORY))\n";
        out
    }
}

impl Profile {
    /// Adds a rule for some paths. For none it adds nothing, since a rule with no filter would
    /// match every path.
    fn add_rule(
        &mut self,
        verdict: &str,
        operations: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        filter: impl Fn(&mut Self, &Path) -> String,
    ) {
        let lines = paths.into_iter().map(|path| format!("\n  {}", filter(self, path.as_ref())));
        let filters: String = lines.collect();
        if !filters.is_empty() {
            self.text += &format!("\n({verdict} {operations}{filters})\n");
        }
    }

    fn tree(&mut self, path: &Path) -> String {
        format!("(subpath {})", self.string(path))
    }

    /// A path as a string of the profile. One that would need an escape is passed as a parameter
    /// instead, which no parser reads.
    fn string(&mut self, path: &Path) -> String {
        let needs_escape = |c: char| c.is_control() || matches!(c, '"' | '\\');
        if let Some(plain) = path.to_str().filter(|text| !text.contains(needs_escape)) {
            return format!("\"{plain}\"");
        }
        let name = format!("P{}", self.parameters.len());
        let mut word = OsString::from(format!("-D{name}="));
        word.push(path);
        self.parameters.push(word);
        format!("(param \"{name}\")")
    }
}

/// The spelling of a path that rules are matched against. Any other would silently match nothing.
fn as_the_kernel_names(path: &Path) -> PathBuf {
    let inside = path.strip_prefix("/System/Volumes/Data").or(path.strip_prefix("/"));
    let inside = inside.unwrap_or(path);
    let is_private = ["tmp", "var", "etc"].iter().any(|link| inside.starts_with(link));
    Path::new(if is_private { "/private" } else { "/" }).iter().chain(inside).collect()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::super::model::{Model, Object};
    use super::*;

    const READS: [&str; 4] = ["file-read-data", "file-read-xattr", "file-clone", "process-exec"];
    #[rustfmt::skip]
    const WRITES: [&str; 6] = [
        "file-write-data", "file-write-mode", "file-write-xattr", "file-link", "file-write-create",
        "file-write-unlink",
    ];

    fn model_of(rules: &Rules) -> Model {
        let Profile { text, parameters } = rules.profile();
        Model::new(&text, &parameters)
    }

    /// `r` if every way of reading is allowed, `w` likewise, and `?` where only some are.
    fn access(model: &Model, path: impl AsRef<Path>) -> String {
        let letter = |operations: &[&str], letter| {
            let allowed =
                operations.iter().filter(|it| model.allows(it, Object::File(path.as_ref())));
            match allowed.count() {
                0 => '-',
                count if count == operations.len() => letter,
                _ => '?',
            }
        };
        String::from_iter([letter(&READS, 'r'), letter(&WRITES, 'w')])
    }

    #[test]
    fn a_project_gets_exactly_its_access_however_its_path_is_spelled() {
        let long = format!("/Users/ann/{}", vec!["x".repeat(240); 4].join("/"));
        let spellings: [(&[u8], &[u8]); 10] = [
            (b"/Users/ann/project", b"/users/ANN/Project"),
            (b"/tmp/project", b"/private/tmp/project"),
            (b"/var/folders/zz/T/project", b"/private/var/folders/zz/T/project"),
            (b"/tmpfiles/project", b""),
            (b"/System/Volumes/Data/Users/ann/project", b"/Users/ann/project"),
            (b"/Users/ann/\")) (allow default) ((\"", b""),
            (b"/Users/ann/line\nbreak; \\", b""),
            ("/Users/ann/été (a=b); c".as_bytes(), b""),
            (b"/Users/ann/\xff", b""),
            (long.as_bytes(), b""),
        ];
        for (given, real) in spellings {
            let [given, real] = [given, if real.is_empty() { given } else { real }]
                .map(|bytes| Path::new(OsStr::from_bytes(bytes)));
            let mut rules = Rules::default();
            for (name, exposure) in [
                ("", Exposure::Write),
                ("a/docs", Exposure::Read),
                ("a/docs/out", Exposure::Write),
                ("b/.env", Exposure::Hidden),
            ] {
                rules.show(&given.join(name), exposure).unwrap();
            }
            [".git/hooks", "a/docs/out/.mcp.json"]
                .iter()
                .for_each(|it| rules.hold(&given.join(it)));
            let model = model_of(&rules);
            for (name, expected) in [
                ("new", "rw"),
                (".git/index", "rw"),
                (".git/hooks/pre-commit", "r-"),
                (".GIT/Hooks/pre-commit", "r-"),
                ("a/docs/page", "r-"),
                ("a/docs/out/page", "rw"),
                ("a/docs/out/.mcp.json", "r-"),
                ("b/.env", "--"),
                ("b/.envoy", "rw"),
            ] {
                assert_eq!(access(&model, real.join(name)), expected, "{name} in {given:?}");
            }
            assert_eq!(access(&model, real.with_extension("other")), "--");
            for folder in ["", ".git", "a", "a/docs", "a/docs/out", "b"].map(|it| real.join(it)) {
                for operation in ["file-write-unlink", "file-write-create", "file-clone"] {
                    let is_allowed = model.allows(operation, Object::Folder(&folder));
                    assert!(!is_allowed, "{operation} {folder:?}");
                }
            }
            assert!(!model.allows("file-write-setugid", Object::File(&real.join("new"))));
        }
    }

    #[test]
    fn a_path_that_is_too_long_is_never_granted_and_never_left_open() {
        let mut rules = Rules::default();
        let deep = Path::new("/Users/ann/project").join(vec!["x".repeat(200); 6].join("/"));
        assert!(rules.show(&deep, Exposure::Read).is_err());
        rules.show(Path::new("/Users/ann/project"), Exposure::Write).unwrap();
        rules.hold(&deep.join(".git"));
        assert_eq!(access(&model_of(&rules), deep.join(".git/config")), "r-");
        rules.show(&deep.join(".env"), Exposure::Hidden).unwrap();
        assert_eq!(access(&model_of(&rules), deep.join(".env")), "--");
        assert_eq!(rules.sealed.len(), 1);
    }

    #[test]
    fn a_missing_name_whose_spellings_cannot_be_listed_has_its_folder_held() {
        let mut rules = Rules::default();
        rules.show(Path::new("/Users/ann/project"), Exposure::Write).unwrap();
        rules.hold_other_spellings(Path::new("/Users/ann/project/tools/été"));
        assert_eq!(access(&model_of(&rules), "/Users/ann/project/tools/ÉTÉ"), "r-");
        assert_eq!(access(&model_of(&rules), "/Users/ann/project/page"), "rw");
        assert_eq!(rules.sealed.len(), 1);
    }

    #[test]
    fn with_no_grants_only_the_system_is_open_and_no_escape_is() {
        let model = model_of(&Rules { port: Some(4312), ..Rules::default() });
        #[rustfmt::skip]
        let private = [
            "/Users/ann/.ssh/id_rsa", "/System/Volumes/Data/Users/ann/.ssh/id_rsa", "/private/tmp/a",
            "/Users/ann/Library/Keychains/login.keychain-db", "/Library/Keychains/System.keychain",
            "/private/var/folders/zz/T/a", "/private/etc/ssh/ssh_config", "/usr/local/var/db", "/dev/tty",
        ];
        private.iter().for_each(|path| assert_eq!(access(&model, path), "--", "{path}"));
        assert!(model.allows("process-exec", Object::File(Path::new("/bin/sh"))));
        assert!(access(&model, "/usr/local/bin/node").ends_with('-'));

        let allows =
            |operation, filter, value| model.allows(operation, Object::Other(filter, value));
        #[rustfmt::skip]
        let services = [
            "coreservices.launchservicesd", "CoreServices.coreservicesd", "lsd.open", "secd",
            "coreservices.appleevents", "SecurityServer", "securityd.xpc", "security.agent", "trustd",
            "trustd.agent", "pasteboard.1", "dnssd.service", "cfprefsd.agent", "cfprefsd.daemon",
        ];
        let services = services.map(|name| format!("com.apple.{name}"));
        let escapes = [
            ("lsopen", "", ""),
            ("appleevent-send", "", ""),
            ("file-mount", "", ""),
            ("mach-lookup", "xpc-service-name", "com.apple.any"),
            ("system-fcntl", "fcntl-command", "80"),
            ("system-fcntl", "fcntl-command", "110"),
            ("sysctl-read", "sysctl-name", "kern.procargs2"),
            ("sysctl-read", "sysctl-name", "kern.proc.all"),
            ("process-info-pidinfo", "target", "others"),
            ("process-info-pidinfo", "target", "same-sandbox"),
            ("signal", "target", "others"),
            ("network-bind", "remote", "tcp localhost:4312"),
            ("network-outbound", "remote", "tcp localhost:4313"),
            ("network-outbound", "remote", "udp localhost:4312"),
            ("network-outbound", "remote", "tcp elsewhere:4312"),
            ("network-outbound", "remote", "unix-socket /private/var/run/mDNSResponder"),
        ];
        let lookups = services.iter().map(|name| ("mach-lookup", "global-name", name.as_str()));
        for (operation, filter, value) in lookups.chain(escapes) {
            assert!(!allows(operation, filter, value), "{operation} {value}");
        }
        assert!(allows("network-outbound", "remote", "tcp localhost:4312"));
        assert!(allows("mach-lookup", "global-name", "com.apple.system.opendirectoryd.libinfo"));
        assert!(allows("signal", "target", "same-sandbox"));
    }

    #[test]
    fn the_model_has_the_traps_that_a_profile_must_avoid() {
        let may_write = |rules: &str| {
            let model = Model::new(&format!("(version 1)\n(deny default) {rules}"), &[]);
            model.allows("file-write-data", Object::File(Path::new("/a/b")))
        };
        assert!(!may_write(
            r#"(allow file-write* (subpath "/a")) (deny file-write* (literal "/a/b"))"#
        ));
        assert!(may_write(
            r#"(deny file-write* (literal "/a/b")) (allow file-write* (subpath "/a"))"#
        ));
        assert!(may_write(
            r#"(allow file-write-data (subpath "/a")) (deny file-write* (subpath "/a"))"#
        ));
        assert!(may_write(r#"(allow file-write* (subpath "/a")) (deny file-write*)"#));
        assert!(may_write("(allow file-write*)"));
    }
}
