//! Which URLs may be contacted for a server. The user chose its own host; the server chose any
//! other, such as where to log in.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::{Consent, Host};
use crate::base::text::excerpt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reach {
    pub host: Host,
    pub private_network: bool,
}

impl Reach {
    /// Checks a URL without resolving its name. The returned consent says which addresses it may
    /// have.
    pub fn check(&self, url: &Url) -> Result<(Host, Consent)> {
        let is_plain = match url.scheme() {
            "https" => false,
            "http" => true,
            scheme => bail!("its scheme is {}, not https", excerpt(scheme)),
        };
        ensure!(url.username().is_empty() && url.password().is_none(), "it holds a user name");
        let host = Host::of_url(url)?;
        ensure!(!is_plain || host.is_this_machine(), "plain http is only for this machine");
        if host == self.host || (host.is_this_machine() && self.host.is_this_machine()) {
            return Ok((host, Consent::listed(self.private_network)));
        }
        // This also covers the login page, which the browser opens without our address checks.
        let Host::Name(name) = &host else { bail!("it names an address instead of a host") };
        ensure!(name.rsplit('.').next() != Some("localhost"), "it points at this machine");
        // A private server's login is usually as private as it is.
        Ok((host, if self.private_network { Consent::ListedPrivate } else { Consent::Unlisted }))
    }
}

/// Formats a URL for a message, without the parts that could hold a key.
pub fn shown(url: &Url) -> String {
    let rest = &url[Position::BeforeHost..Position::AfterPath];
    excerpt(&format!("{}:{}{rest}", url.scheme(), if url.has_host() { "//" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn consent(server: &str, private_network: bool, url: &str) -> Option<Consent> {
        let reach = Reach { host: server.parse().unwrap(), private_network };
        reach.check(&url.parse().unwrap()).ok().map(|(_, consent)| consent)
    }

    #[test]
    fn a_server_elsewhere_can_name_only_public_https_urls() {
        assert_eq!(consent("a.test", false, "https://b.test/token"), Some(Consent::Unlisted));
        for url in [
            "http://a.test/",
            "http://localhost:1/",
            "https://127.1/",
            "https://[::ffff:127.0.0.1]/",
            "https://0.0.0.0/",
            "https://10.0.0.1/",
            "https://169.254.0.1/",
            "https://a.test@b.test/",
            "file:///etc/passwd",
            "javascript:alert(1)",
        ] {
            assert_eq!(consent("a.test", false, url), None, "{url}");
        }
    }

    #[test]
    fn private_network_extends_to_the_names_that_the_server_gives() {
        assert_eq!(consent("a.test", true, "https://b.test/"), Some(Consent::ListedPrivate));
        for url in ["https://a.localhost/", "https://0.0.0.0/", "https://169.254.0.1/"] {
            assert_eq!(consent("a.test", true, url), None, "{url}");
        }
    }

    #[test]
    fn a_server_on_this_machine_can_name_this_machine() {
        assert_eq!(consent("127.0.0.1", false, "http://localhost:9/"), Some(Consent::Listed));
        assert_eq!(consent("127.0.0.1", false, "http://b.test/"), None);
    }

    #[test]
    fn a_shown_url_has_no_password_or_query() {
        assert_eq!(shown(&"https://u:p@a.test:8/x?key=1".parse().unwrap()), "https://a.test:8/x");
    }
}
