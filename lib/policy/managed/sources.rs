//! The patterns of a policy's `sources`, and a server's source in the one spelling that they match.
//!
//! Both are split into parts, such as a name and a version. A `*` stays within its part, so that
//! `https://*.example.com` cannot match `https://evil.test/.example.com`.

use std::fmt;
use std::path::Path;

use anyhow::{Error, Result, bail, ensure};
use serde::Deserialize;
use url::Url;
use wildmatch::WildMatch;

use crate::base::text::excerpt;
use crate::base::{files, places};
use crate::policy::config::{ImageRef, Package, Registry};

/// Where code comes from, as in `npm:NAME@VERSION` or `path:/srv/tides`.
pub struct Origin(String);

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Vec<WildMatch>);

impl Origin {
    pub fn package(package: &Package) -> Self {
        Self(package.to_string())
    }

    /// An item of an entry's `with`. Its version is not known, so only a pattern for every version
    /// matches it.
    pub fn requirement(text: &str) -> Self {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        Self(format!("pypi:{}", text.split(|c| !is_in_name(c)).next().unwrap_or_default()))
    }

    pub fn image(image: &ImageRef) -> Self {
        Self(format!("image:{image}"))
    }

    pub fn url(url: &Url) -> Self {
        Self(format!("{}{}", url.origin().ascii_serialization(), url.path()))
    }

    /// A folder, program or script. Its path must have no links in it.
    pub fn path(path: &Path) -> Self {
        Self(format!("path:{}", path.display()))
    }
}

impl Pattern {
    pub fn matches(&self, origin: &Origin) -> bool {
        // A server may decode an escaped slash, and then follow a `..` out of the pattern's path.
        let hides_a_slash = ["%2f", "%5c"].iter().any(|it| origin.0.to_lowercase().contains(it));
        if hides_a_slash && origin.0.starts_with("http") && self.0.len() > 2 {
            return false;
        }
        parts(&origin.0).is_ok_and(|parts| {
            let part = |index: usize| parts.get(index).map_or("", String::as_str);
            self.0.iter().enumerate().all(|(index, pattern)| pattern.matches(part(index)))
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(mut written: String) -> Result<Self> {
        if let Some(rest) = written.strip_prefix("path:~/") {
            // A source has its links resolved, and a home is often behind one.
            written = format!("path:{}", files::resolved(&places::home()?).join(rest).display());
        }
        Ok(Self(parts(&written)?.iter().map(|part| WildMatch::new(part)).collect()))
    }
}

/// The kind of a source or a pattern, and then each part that is given, in its normal spelling.
fn parts(written: &str) -> Result<Vec<String>> {
    let (kind, rest) = written.split_once(':').unwrap_or_default();
    let split = |text: &str, mark: &str| match text.rsplit_once(mark) {
        Some((name, rest)) if !name.is_empty() => (name.to_owned(), Some(rest.to_owned())),
        _ => (text.to_owned(), None),
    };
    let (first, last) = match kind {
        "npm" | "pypi" | "image" | "path" if rest == "*" => (Vec::new(), None),
        // npm has packages whose names differ only in case.
        "npm" => {
            let (name, version) = split(rest, "@");
            (vec![name], version)
        }
        "pypi" => {
            let (name, version) = split(rest, "==");
            (vec![Registry::pypi_name(&name)], version)
        }
        "image" => {
            let (name, digest) = split(rest, "@");
            let [registry, repository] = image_name(&name);
            ensure!(!repository.contains(':'), "`{}`: name an image with no tag", excerpt(written));
            (vec![registry, repository], digest)
        }
        "path" if rest.starts_with(['/', '*']) => (vec![rest.trim_end_matches('/').into()], None),
        "https" | "http" if rest.starts_with("//") => {
            let (host, path) = rest[2..].split_once('/').unwrap_or((&rest[2..], ""));
            let host =
                host.strip_suffix(if kind == "https" { ":443" } else { ":80" }).unwrap_or(host);
            let host = host.trim_end_matches('.').to_lowercase();
            let path = path.trim_end_matches('/');
            (vec![host], (!path.is_empty()).then(|| path.to_owned()))
        }
        _ => bail!(
            "`{}`: a source starts with npm:, pypi:, image:, https://, http:// or path:/",
            excerpt(written)
        ),
    };
    Ok([kind.to_owned()].into_iter().chain(first).chain(last).collect())
}

/// An image's registry and repository, with Docker Hub's defaults filled in.
fn image_name(name: &str) -> [String; 2] {
    let is_registry = |first: &str| first.contains(['.', ':']) || first == "localhost";
    let named = name.split_once('/').filter(|(first, _)| is_registry(first));
    let (registry, repository) = named.unwrap_or(("docker.io", name));
    match registry.to_lowercase().as_str() {
        "docker.io" | "index.docker.io" | "registry-1.docker.io" => {
            let is_official = !repository.contains('/') && repository != "*";
            let owner = if is_official { "library/" } else { "" };
            ["docker.io".to_owned(), format!("{owner}{repository}")]
        }
        other => [other.to_owned(), repository.to_owned()],
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_every_spelling_of_its_source_and_nothing_else() {
        for (pattern, same, other) in [
            ("npm:@acme/*", "npm:@acme/a@1.0.0", "npm:@acme-evil/a@1.0.0"),
            ("npm:*-mcp", "npm:tide-mcp@1.0.0", "npm:evil@1.0.0-mcp"),
            ("npm:tide@1.*", "npm:tide@1.2.0", "npm:Tide@1.2.0"),
            ("npm:*", "npm:@a/b@1.0.0", "pypi:b==1"),
            ("pypi:Kiln_*", "pypi:kiln.MCP[cli]==1", "pypi:kilnevil==1"),
            ("pypi:kiln==1.*", "pypi:KILN==1.2", "pypi:kiln"),
            (
                "image:mcp/*",
                "image:index.docker.io/mcp/git@sha256:0",
                "image:a.test/mcp/git@sha256:0",
            ),
            ("image:docker.io/library/node", "image:node@sha256:0", "image:evil/node@sha256:0"),
            ("image:docker.io/*", "image:mcp/git@sha256:0", "image:localhost/git@sha256:0"),
            ("image:*.a.test/*", "image:R.a.test/x@sha256:0", "image:b.test/r.a.test/x@sha256:0"),
            ("https://*.A.test", "https://m.a.test./mcp", "https://evil.test/.a.test"),
            ("https://a.test:443/v1/*", "https://a.test/v1/mcp", "https://a.test:8443/v1/mcp"),
            ("https://a.test/mcp", "https://a.test/mcp/", "https://a.test/"),
            ("https://a.test/v1/*", "https://a.test/v1/a/b", "https://a.test/v1/..%2Fv2"),
            ("path:/srv/ok/*", "path:/srv/ok/a/b", "path:/srv/okay/a"),
        ] {
            let parsed = Pattern::try_from(pattern.to_owned()).unwrap();
            assert!(parsed.matches(&Origin(same.into())), "{pattern} {same}");
            assert!(!parsed.matches(&Origin(other.into())), "{pattern} {other}");
        }
    }
}
