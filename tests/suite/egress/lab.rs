//! A network of the test's own, in which every name and address leads to the test's own mocks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::machine::Machine;
use crate::support::{Run, is_root, need, need_program};

const FOLDER_VARIABLE: &str = "MCP_TEST_LAB";

/// Documentation addresses, which the proxy takes for public ones.
pub const TIDES: &str = "203.0.113.10";
pub const OTHER: &str = "203.0.113.20";
pub const PRIVATE: &str = "10.99.0.1";
/// On the lab's interface, and so an address of the machine itself.
pub const OWN: &str = "198.51.100.1";

const HOSTS: [(&str, &str); 8] = [
    ("127.0.0.1", "localhost rebind.test"),
    (TIDES, "api.tides.test twin.test"),
    (TIDES, "api.notion.com api.tavily.com context7.com mcp.context7.com"),
    (OTHER, "tides.test cdn.tidefiles.test"),
    (PRIVATE, "wiki.corp.test"),
    (OWN, "self.test"),
    ("2001:db8::10", "twin.test six.test"),
    ("::1", "localhost"),
];

/// Known to no resolver, and in the certificate.
pub const BEHIND_THE_PROXY: &str = "inner.tides.test";

/// A local route makes a range answer without making it the addresses of an interface.
const SET_UP: &str = r#"
ip link set lo up
ip address add 198.51.100.1/32 dev lo
ip address add 2001:db8:1::1/128 dev lo nodad
for range in 203.0.113.0/24 10.99.0.0/24 2001:db8::/64; do ip route add local $range dev lo; done
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
echo 1 > /proc/sys/net/ipv6/ip_nonlocal_bind
mount --bind "$MCP_TEST_LAB/hosts" /etc/hosts
mount --bind "$MCP_TEST_LAB/resolv.conf" /etc/resolv.conf
exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
"#;

/// `if !enter() { return; }` runs the rest of a test in new network and mount namespaces, by
/// starting the test again in there.
#[must_use]
pub fn enter() -> bool {
    if std::env::var_os(FOLDER_VARIABLE).is_some() {
        return true;
    }
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    let unshare = || {
        let mut command = Command::new("unshare");
        if !is_root() {
            command.args(["--user", "--map-current-user", "--keep-caps"]);
        }
        command.args(["--net", "--mount"]).env("PATH", &path);
        command
    };
    let can_enter = || unshare().args(["ip", "link", "set", "lo", "up"]).run().code == Some(0);
    if !need_program("unshare") || !need(can_enter(), "iproute2 and network namespaces") {
        return false;
    }

    // The registry is out of reach from inside.
    Machine::current().and_then(Machine::base_image);
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path());
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = unshare();
    command.args(["sh", "-ec", SET_UP, "sh"]).arg(std::env::current_exe().unwrap());
    command.args(["--exact", &test, "--include-ignored", "--nocapture"]);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    command.env(FOLDER_VARIABLE, folder.path()).env("SSL_CERT_FILE", folder.path().join("ca.pem"));
    let ran = command.run();
    assert!(ran.stdout.contains("ok. 1 passed"), "{}\n{}", ran.stdout, ran.stderr);
    false
}

/// `ca.pem`, which the product is told to trust, or `site.pem` and `site.key`, which it signed.
pub fn file(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(FOLDER_VARIABLE).expect("call lab::enter first")).join(name)
}

fn write_files(folder: &Path) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "throwaway authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let names = HOSTS.iter().flat_map(|(_, names)| names.split(' ')).chain([BEHIND_THE_PROXY]);
    let site = CertificateParams::new(names.map(str::to_owned).collect::<Vec<_>>()).unwrap();
    let key = KeyPair::generate().unwrap();
    for (name, content) in [
        ("ca.pem", authority.pem()),
        ("site.pem", site.signed_by(&key, &authority).unwrap().pem()),
        ("site.key", key.serialize_pem()),
        ("hosts", HOSTS.map(|(address, names)| format!("{address} {names}\n")).concat()),
        ("resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n".to_owned()),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
}
