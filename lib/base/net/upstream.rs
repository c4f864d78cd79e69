//! The user's upstream proxy, from `HTTPS_PROXY` and related variables.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretSlice};
use url::Url;

use super::{Host, HostPort};

pub struct Proxy {
    pub host: Host,
    pub port: u16,
    pub(super) is_socks: bool,
    login: Option<(Vec<u8>, SecretSlice<u8>)>,
}

impl Proxy {
    /// Parses a proxy URL. Errors never quote it, since it may hold a password.
    fn parse(written: &str) -> Result<Self> {
        let scheme = if written.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{written}")).context("it is not a URL")?;
        let (is_socks, usual_port) = match url.scheme() {
            "http" => (false, 80),
            "socks5" | "socks5h" => (true, 1080),
            other => bail!("only an http:// or socks5:// proxy can be chained to, not {other}://"),
        };
        let decoded = |text| percent_decode_str(text).collect::<Vec<u8>>();
        let login = (!url.username().is_empty() || url.password().is_some())
            .then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default()).into()));
        Ok(Self {
            host: Host::of_url(&url)?,
            port: url.port().unwrap_or(usual_port),
            is_socks,
            login,
        })
    }

    /// The name and the password.
    pub(super) fn login(&self) -> Option<(&[u8], &[u8])> {
        self.login.as_ref().map(|(name, password)| (&name[..], password.expose_secret()))
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        let (name, password) = self.login()?;
        Some(format!("Basic {}", BASE64_STANDARD.encode([name, b":", password].concat())))
    }
}

/// A variable's name, and the proxy that it names or why it names none.
type Setting = (&'static str, Result<Proxy>);

pub struct Upstream {
    for_tunnels: Option<Setting>,
    for_plain_http: Option<Setting>,
    exceptions: String,
}

impl Upstream {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|name| {
                variable(name).filter(|value| !value.trim().is_empty()).map(|value| (*name, value))
            })
        };
        let setting = |lower, upper| {
            first(&[lower, upper, "all_proxy", "ALL_PROXY"])
                .map(|(name, value)| (name, Proxy::parse(value.trim())))
        };
        Self {
            for_tunnels: setting("https_proxy", "HTTPS_PROXY"),
            for_plain_http: setting("http_proxy", "HTTP_PROXY"),
            exceptions: first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1,
        }
    }

    /// The proxy to use for a host, if any. An unusable setting is an error, never a direct
    /// connection.
    pub fn proxy_for(&self, host: &Host, port: u16, plain_http: bool) -> Result<Option<&Proxy>> {
        let is_excepted = || self.exceptions.split([',', ' ']).any(|e| covers(e, host, port));
        match if plain_http { &self.for_plain_http } else { &self.for_tunnels } {
            None => Ok(None),
            Some(_) if host.is_this_machine() || is_excepted() => Ok(None),
            Some((_, Ok(proxy))) => Ok(Some(proxy)),
            Some((variable, Err(error))) => bail!("the proxy in {variable}: {error:#}"),
        }
    }
}

/// Whether an entry of `NO_PROXY` matches: `*`, an address range, or a host with its subdomains and
/// an optional port.
fn covers(exception: &str, host: &Host, port: u16) -> bool {
    if let (Ok(range), Host::Address(address)) = (exception.parse::<IpNet>(), host) {
        return range.contains(address);
    }
    let Ok(rule) = exception.trim_start_matches(['*', '.']).parse::<HostPort>() else {
        return exception == "*";
    };
    rule.port.is_none_or(|only| only == port)
        && match (&rule.host, host) {
            (Host::Name(domain), Host::Name(name)) => name
                .strip_suffix(domain.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
            (excepted, host) => excepted == host,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstream(variables: &[(&str, &str)]) -> Upstream {
        Upstream::read(|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned()))
    }

    #[test]
    fn exceptions_match_on_label_boundaries_ports_and_ranges() {
        let exceptions = ".corp.test, *.lab.test,Tides.test:8443,10.0.0.0/8,::2";
        let upstream = upstream(&[("HTTPS_PROXY", "gate.test:3128"), ("no_proxy", exceptions)]);
        let is_direct = |host: &str, port| {
            upstream.proxy_for(&host.parse().unwrap(), port, false).unwrap().is_none()
        };
        for host in ["corp.test", "a.corp.test", "a.lab.test", "10.1.2.3", "::2", "localhost"] {
            assert!(is_direct(host, 443), "{host}");
        }
        assert!(is_direct("api.tides.test", 8443));
        for host in ["mycorp.test", "api.tides.test", "203.0.113.9"] {
            assert!(!is_direct(host, 443), "{host}");
        }
    }

    #[test]
    fn a_password_is_decoded_and_never_repeated() {
        let host = "tides.test".parse().unwrap();
        let good = upstream(&[("http_proxy", "http://bob:p%40ss@gate.test")]);
        let proxy = good.proxy_for(&host, 80, true).unwrap().unwrap();
        assert_eq!(proxy.authorization().as_deref(), Some("Basic Ym9iOnBAc3M="));
        assert!(good.proxy_for(&host, 443, false).unwrap().is_none());

        let bad = upstream(&[("ALL_PROXY", "socks4://bob:hunter2@gate.test")]);
        let error = bad.proxy_for(&host, 443, false).err().unwrap().to_string();
        assert!(error.contains("ALL_PROXY") && !error.contains("hunter2"), "{error}");
    }
}
