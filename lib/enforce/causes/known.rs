//! The causes that are known, each with the signs that show it.

use super::evidence::{Evidence, words_of};
use super::fix::{Change, Fix};
use crate::base::net::HostRule;
use crate::enforce::code::{BuildError, OLD_SDK};
use crate::policy::config::{Access, Size, is_variable_name};

pub struct Cause {
    /// One of these must be in the text. With none, `explain` alone decides.
    pub signs: &'static [&'static str],
    pub explain: fn(&Evidence) -> Option<(String, Fix)>,
}

/// The first that fits is taken, so the most specific come first.
pub const AT_A_START: &[Cause] = &[
    Cause {
        signs: &[
            "met its memory limit",
            "heap out of memory",
            "MemoryError",
            "Cannot allocate memory",
        ],
        explain: |it| {
            let limit = it.entry.memory.map_or(1024, |size| size.bytes() >> 20);
            let more = Change::Memory(Size::mebibytes(limit.max(512) * 2));
            Some(("it needs more memory than its limit".into(), Fix::Change(more)))
        },
    },
    Cause {
        signs: &[BuildError::NO_WHEEL],
        explain: |it| needs_build(it, "it has to be built from source"),
    },
    Cause {
        signs: &["pkg-config search path"],
        explain: |it| {
            let file = it.words().find(|word| word.ends_with(".pc"))?;
            let advice = format!(
                "install the system package that has it, which `apt-file search {file}` or \
                 `dnf provides '*/{file}'` names, and run `mcp-trust pull {}`",
                it.entry.name
            );
            Some((format!("its build needs the library of {file}"), Fix::Advice(advice)))
        },
    },
    Cause {
        signs: &["gyp ERR!"],
        explain: |it| {
            let advice = format!(
                "install a C++ compiler, make and Python, as `apt-get install build-essential \
                 python3` does, and run `mcp-trust pull {}`",
                it.entry.name
            );
            let cause = "a native module could not be downloaded, and then not be compiled";
            it.entry.build.then(|| (cause.into(), Fix::Advice(advice)))
        },
    },
    Cause {
        signs: &["cannot open shared object file", "Error loading shared library"],
        explain: |it| {
            let library =
                it.words().find(|word| word.starts_with("lib") && word.contains(".so"))?;
            let advice = format!(
                "install the system package that has it; `apt-file search {library}` or \
                 `dnf provides '*/{library}'` names that"
            );
            Some((format!("the shared library {library} is missing"), Fix::Advice(advice)))
        },
    },
    Cause { signs: NO_NATIVE_MODULE, explain: needs_native_module },
    Cause { signs: &[".node'", "postinstall", "npm rebuild"], explain: needs_native_module },
    Cause {
        signs: &["getaddrinfo"],
        explain: |it| {
            let host = it.word_after("EAI_AGAIN ").or(it.word_after("ENOTFOUND "))?;
            let rule: HostRule = host.parse().ok()?;
            let is_listed = it.entry.network.listed().contains(&rule);
            needs_host(rule).filter(|_| !is_listed)
        },
    },
    Cause {
        signs: &["failure in name resolution", "Name or service not known", "fetch failed"],
        explain: |it| {
            let cause = "it needs the network to start, and its entry lists no host";
            let advice = format!(
                "`mcp-trust allow {} HOST`, or `--network HOST` when adding it",
                it.entry.name
            );
            (it.entry.network.is_none() && it.refused.is_none())
                .then(|| (cause.into(), Fix::Advice(advice)))
        },
    },
    Cause {
        signs: &[
            "NODE_MODULE_VERSION",
            "ERR_UNKNOWN_BUILTIN_MODULE",
            "ERR_REQUIRE_ESM",
            "SyntaxError: Unexpected token",
            "SyntaxError: Invalid regular expression",
            "does not provide an export named",
            "ReferenceError: File is not defined",
            "is not a function",
            "requires Node",
            "not support Node",
            "Unsupported Node",
        ],
        explain: |it| {
            let advice = format!(
                "select a newer Node in this shell, as with `nvm install --lts`, and run \
                 `mcp-trust pull {}`, or add it again",
                it.entry.name
            );
            it.text.contains("Node").then(|| ("it needs another Node".into(), Fix::Advice(advice)))
        },
    },
    Cause {
        signs: &["No module named 'mcp.", "' from 'mcp", "'Server' object has no attribute"],
        explain: |it| {
            let cause = "it was written for version 1 of the MCP SDK, and does not say so";
            (it.is_pypi() && !it.entry.constraints.iter().any(|it| it == OLD_SDK))
                .then(|| (cause.into(), Fix::Change(Change::Constraint(OLD_SDK))))
        },
    },
    Cause {
        signs: &[
            "SyntaxError",
            "' from 'typing'",
            "' from 'datetime'",
            "No module named 'tomllib'",
            "No module named 'distutils'",
            "No module named 'imp'",
            "No module named 'cgi'",
        ],
        explain: |it| it.pypi_flag("it needs another Python".into(), "--python VERSION"),
    },
    Cause {
        signs: &["No module named '"],
        explain: |it| {
            let module = it.word_after("No module named '")?;
            match module.split_once('.') {
                None => {
                    let cause = format!("it imports {module}, and does not depend on its package");
                    it.pypi_flag(cause, "--with PACKAGE")
                }
                Some(_) => needs_older_dependency(it),
            }
        },
    },
    Cause {
        signs: &["ImportError", "pydantic.errors", "unexpected keyword argument"],
        explain: needs_older_dependency,
    },
    Cause {
        signs: &[
            "EROFS",
            "Read-only file system",
            "writable",
            "writeable",
            "write access",
            "readonly database",
        ],
        explain: needs_to_write,
    },
    NO_KUBECONFIG,
    NO_AWS_PROFILE,
    Cause { signs: &[], explain: needs_variable },
    // This comes late, since many servers only look for an update of themselves.
    Cause { signs: &[], explain: |it| it.refused.cloned().and_then(needs_host) },
    Cause { signs: READ_ONLY, explain: needs_its_home },
    Cause { signs: &[], explain: needs_real_key },
    NO_PROJECT,
    NOT_IN_ITS_HOME,
];

/// The causes of a call that fails. The model is told of them, so none quotes the server.
pub const IN_A_CALL: &[Cause] = &[
    Cause { signs: NO_NATIVE_MODULE, explain: needs_native_module },
    Cause { signs: &["kube-config", ".kube/config"], ..NO_KUBECONFIG },
    NO_AWS_PROFILE,
    NO_PROJECT,
    Cause {
        signs: READ_ONLY,
        explain: |it| {
            let names_an_install =
                ["/packages/", "/tree/"].iter().all(|part| it.text.contains(part));
            needs_its_home(it).filter(|_| names_an_install)
        },
    },
];

const NO_NATIVE_MODULE: &[&str] = &[
    "Could not locate the bindings file",
    "No native build was found",
    "failed to install correctly",
];
/// Node's recursive `mkdir` reports a read-only folder as a missing one.
const READ_ONLY: &[&str] = &["no such file or directory, mkdir", "Read-only file system", "EROFS"];
const NO_PROJECT: Cause = Cause { signs: &[], explain: needs_project };
const NOT_IN_ITS_HOME: Cause = Cause {
    signs: &[],
    explain: |it| {
        let advice = format!(
            "if you want it to have that file, copy yours to the same place in saved/{}, in mcp-confine's data folder",
            it.entry.name
        );
        let cause = "it looks for a file in its home, which is not yours";
        it.has_line_with(&["/.mcp-confine/home/"], &["no such file", "not found", "not exist"])
            .then(|| (cause.into(), Fix::Advice(advice)))
    },
};
const NO_KUBECONFIG: Cause =
    Cause { signs: &["kubeconfig", "kube-config", ".kube/config"], explain: needs_kubeconfig };
const NO_AWS_PROFILE: Cause = Cause {
    signs: &[
        "NoRegionError",
        "You must specify a region",
        "Unable to locate credentials",
        "CredentialsProviderError",
        "Could not load credentials from any providers",
    ],
    explain: needs_aws_profile,
};

fn needs_project(it: &Evidence) -> Option<(String, Fix)> {
    #[rustfmt::skip]
    const SOUGHT: [&str; 6] =
        ["config file", "configuration file", "project root", "project dir", "git repo", "package.json"];
    const MISSES: [&str; 5] = ["find", "not found", "no ", "not a ", "not look"];
    let sees_none = it.entry.follow_workspace && it.entry.all_mounts().next().is_none();
    let cause = "it looks for a project in the folder that it starts in, and sees none";
    (sees_none && it.has_line_with(&SOUGHT, &MISSES))
        .then(|| (cause.into(), Fix::Change(Change::Workspace)))
}

fn needs_real_key(it: &Evidence) -> Option<(String, Fix)> {
    let key = it.entry.credential_uses().into_iter().find(|used| used.stand_in)?.name;
    let advice = format!(
        "if the key is right and the server may hold it, `mcp-trust allow {} --real-key {key}`, or `--no-stand-in` when adding it",
        it.entry.name
    );
    let cause = "its key is wrong, or it checks the key's form and was given a stand-in";
    it.has_line_with(
        &["invalid", "malformed", " format"],
        &["key", "api token", "_token", "secret", "credential"],
    )
    .then(|| (cause.into(), Fix::Advice(advice)))
}

fn needs_its_home(_: &Evidence) -> Option<(String, Fix)> {
    let cause = "it writes where it may not; it can write in ${home}, its private home";
    Some((cause.into(), Fix::Flag("--env 'ITS_DATA_VARIABLE=${home}/data'".into())))
}

fn needs_native_module(it: &Evidence) -> Option<(String, Fix)> {
    needs_build(it, "it needs what its install scripts make, such as a native module")
}

fn needs_host(rule: HostRule) -> Option<(String, Fix)> {
    let cause = format!("it needs {rule}, which it may not reach");
    // The server chose the name, and in a `network` this one would mean every host.
    (rule.to_string() != "public").then_some((cause, Fix::Change(Change::Host(rule))))
}

/// Looks for a read-only mount that the text names.
fn needs_to_write(it: &Evidence) -> Option<(String, Fix)> {
    let mut mounts = it.entry.mounts.iter().chain(&it.entry.host_mounts);
    let mount = mounts.find(|mount| {
        let end = mount.path.trim_start_matches('~').trim_start_matches("./").trim_matches('/');
        let is_named = !["", "."].contains(&end) && it.text.contains(&format!("/{end}"));
        mount.access == Access::Read && is_named
    })?;
    let fix = Fix::Change(Change::Write(mount.path.clone()));
    Some(("it needs to write in a folder that it may only read".into(), fix))
}

fn needs_kubeconfig(it: &Evidence) -> Option<(String, Fix)> {
    let name = &it.entry.name;
    let advice = format!(
        "save what `kubectl config view --minify --flatten` prints, which holds that context's key, \
         as `config` in a new FOLDER; then run `mcp-trust set {name} --env \
         KUBECONFIG=FOLDER/config && mcp-trust allow {name} --mount FOLDER`"
    );
    let has_one = it.entry.has_variable("KUBECONFIG")
        || it.entry.args.iter().any(|word| word.starts_with("--kubeconfig"));
    let cause = "it needs a kubeconfig, and no sandbox sees ~/.kube";
    (!has_one).then(|| (cause.into(), Fix::Advice(advice)))
}

fn needs_aws_profile(it: &Evidence) -> Option<(String, Fix)> {
    let advice = format!(
        "add \"AWS_PROFILE\": \"default\" to the `env` of its entry in the client, run `mcp-trust \
         remove {}`, and import it again, which copies that profile's keys and region",
        it.entry.name
    );
    let cause = "it needs AWS keys or a region, and no sandbox sees ~/.aws";
    it.entry.image.is_none().then(|| (cause.into(), Fix::Advice(advice)))
}

fn needs_build(it: &Evidence, cause: &str) -> Option<(String, Fix)> {
    (it.entry.package.is_some() && !it.entry.build)
        .then(|| (cause.into(), Fix::Change(Change::Build)))
}

fn needs_older_dependency(it: &Evidence) -> Option<(String, Fix)> {
    it.pypi_flag("a dependency is newer than it expects".into(), "--constraint 'PACKAGE<VERSION'")
}

/// Looks for an unset variable in a line that complains of something missing.
fn needs_variable(it: &Evidence) -> Option<(String, Fix)> {
    let complains = |line: &&str| {
        let line = line.to_lowercase();
        ["required", "missing", "not set", "must be", "please set", "keyerror", "environment var"]
            .iter()
            .any(|sign| line.contains(sign))
    };
    let is_unset = |name: &&str| {
        is_variable_name(name)
            && name.trim_matches('_').contains('_')
            && !name.starts_with("ERR_")
            && !name.contains(|c: char| c.is_ascii_lowercase())
            && !it.entry.has_variable(name)
    };
    let words = it.text.lines().filter(complains).flat_map(words_of);
    let name = words.map(|word| word.trim_end_matches('.')).find(is_unset)?;
    let is_key = ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|end| name.ends_with(end));
    let is_folder = ["_DIR", "_DIRS", "_DIRECTORY", "_FOLDER", "_ROOT", "_PATH"]
        .iter()
        .any(|end| name.ends_with(end));
    let fix = match is_key {
        false if is_folder => Fix::Advice(format!(
            "`mcp-trust set {0} --env {name}=FOLDER && mcp-trust allow {0} --mount FOLDER`, or \
             `--env {name}=FOLDER --host-mount FOLDER` when adding it",
            it.entry.name
        )),
        true => Fix::Advice(format!(
            "add it with `--credential {name}`, which asks for the key and stores it; \
             if it is in the config, `mcp-trust remove {}` first",
            it.entry.name
        )),
        false => Fix::Flag(format!("--env {name}=VALUE")),
    };
    Some((format!("it needs the variable {name}, and gets none of your shell's"), fix))
}
