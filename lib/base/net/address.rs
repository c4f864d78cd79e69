//! Which addresses a host may be reached at. Nothing here touches the network.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Host;

/// How far the user has allowed a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// Not in the config: the server chose it.
    Unlisted,
    Listed,
    /// Listed, and covered by `private_network`.
    ListedPrivate,
}

impl Consent {
    pub fn listed(private_network: bool) -> Self {
        if private_network { Self::ListedPrivate } else { Self::Listed }
    }
}

/// Why an address is not public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Loopback,
    LinkLocal,
    /// A cloud's metadata service outside the link-local range.
    Metadata,
    Multicast,
    Unspecified,
    Private,
    /// An address of this machine.
    Own,
}

impl Kind {
    /// Whether `private_network` allows this kind of address.
    pub fn is_private(self) -> bool {
        matches!(self, Self::Private | Self::Own)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Loopback => "a loopback address",
            Self::LinkLocal => "a link-local address",
            Self::Metadata => "a cloud metadata address",
            Self::Multicast => "a multicast address",
            Self::Unspecified => "an unspecified address",
            Self::Private => "a private address",
            Self::Own => "an address of this machine",
        })
    }
}

/// Whether `host` may be reached at `address`, on a machine that has the addresses `own`.
pub fn verdict(host: &Host, address: IpAddr, consent: Consent, own: &[IpAddr]) -> Result<(), Kind> {
    let is_own = || own.contains(&address.to_canonical()).then_some(Kind::Own);
    let Some(kind) = kind_of(address).or_else(is_own) else { return Ok(()) };
    let allowed = match kind {
        Kind::LinkLocal | Kind::Metadata => false,
        _ if consent == Consent::Unlisted => false,
        _ if *host == Host::Address(address) => true,
        Kind::Loopback => host.is_this_machine(),
        _ => kind.is_private() && consent == Consent::ListedPrivate,
    };
    if allowed { Ok(()) } else { Err(kind) }
}

/// Whether [`verdict`] refuses this host whatever is allowed. Google's libraries try the name.
pub fn is_never_reached(host: &Host) -> bool {
    match host {
        Host::Address(address) => verdict(host, *address, Consent::ListedPrivate, &[]).is_err(),
        _ => host.to_string() == "metadata.google.internal",
    }
}

/// Inside a sandbox, names may get the addresses after this one, up to the end of its `/8`.
pub const BEFORE_NAMES: Ipv4Addr = Ipv4Addr::new(29, 77, 0, 0);

/// Whether a sandbox may have given this address to a name, so that it means nothing outside.
pub fn stands_for_a_name(host: &Host) -> bool {
    let [first, second, ..] = BEFORE_NAMES.octets();
    matches!(host, Host::Address(IpAddr::V4(it)) if it.octets()[0] == first && it.octets()[1] >= second)
}

fn kind_of(address: IpAddr) -> Option<Kind> {
    match address {
        IpAddr::V4(address) => kind_of_v4(address),
        IpAddr::V6(address) => kind_of_v6(address),
    }
}

fn kind_of_v4(address: Ipv4Addr) -> Option<Kind> {
    Some(match address.octets() {
        [0, ..] => Kind::Unspecified,
        [127, ..] => Kind::Loopback,
        [169, 254, ..] => Kind::LinkLocal,
        // Alibaba, Azure and Oracle.
        [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => Kind::Metadata,
        [224..=239, ..] | [255, 255, 255, 255] => Kind::Multicast,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Kind::Private,
        // Carrier-grade NAT, and reserved ranges that VPNs and clusters use as private ones.
        [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [240..=255, ..] => {
            Kind::Private
        }
        _ => return None,
    })
}

fn kind_of_v6(address: Ipv6Addr) -> Option<Kind> {
    let embedded = |high: u16, low: u16| {
        kind_of_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
    };
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some(Kind::Loopback),
        // These IPv6 forms embed an IPv4 address: compatible, mapped, translated, NAT64, 6to4 and
        // Teredo.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0, .., high, low] => embedded(!high, !low),
        [0x64, 0xff9b, 1, .., high, low] => embedded(high, low).or(Some(Kind::Private)),
        // Amazon and Google.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Some(Kind::Metadata),
        [0xfe80..=0xfebf, ..] => Some(Kind::LinkLocal),
        [0xff00..=0xffff, ..] => Some(Kind::Multicast),
        [0x2000..=0x3fff, ..] => None,
        _ => Some(Kind::Private),
    }
}

#[cfg(test)]
mod tests {
    use super::Consent::{Listed, ListedPrivate, Unlisted};
    use super::*;

    fn of_name(address: &str, consent: Consent) -> Result<(), Kind> {
        let own = ["203.0.113.1".parse().unwrap()];
        verdict(&"wiki.corp.test".parse().unwrap(), address.parse().unwrap(), consent, &own)
    }

    fn of_literal(address: &str, consent: Consent) -> Result<(), Kind> {
        verdict(&address.parse().unwrap(), address.parse().unwrap(), consent, &[])
    }

    #[test]
    fn no_setting_lets_a_name_lead_to_a_special_address() {
        for (kind, addresses) in [
            (Kind::Loopback, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 2002:7f00:1::"),
            (Kind::Loopback, "64:ff9b::7f00:1 64:ff9b:1::7f00:1 2001:0:1:2:3:4:80ff:fffe"),
            (Kind::LinkLocal, "169.254.169.254 fe80::1 ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe"),
            (Kind::Metadata, "100.100.100.200 168.63.129.16 fd00:ec2::254"),
            (Kind::Multicast, "224.0.0.1 255.255.255.255 ff02::1"),
            (Kind::Unspecified, "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(of_name(address, ListedPrivate), Err(kind), "{address}");
            }
        }
    }

    #[test]
    fn private_and_own_addresses_need_the_opt_in() {
        let addresses = "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 \
                         203.0.113.1 ::ffff:203.0.113.1";
        for address in addresses.split(' ') {
            assert!(of_name(address, Listed).is_err_and(Kind::is_private), "{address}");
            assert_eq!(of_name(address, ListedPrivate), Ok(()), "{address}");
        }
    }

    #[test]
    fn public_addresses_need_nothing() {
        for address in ["203.0.113.2", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7102"] {
            assert_eq!(of_name(address, Unlisted), Ok(()), "{address}");
        }
    }

    #[test]
    fn a_listed_address_is_its_own_consent_unless_link_local() {
        assert_eq!(of_literal("10.0.0.1", Listed), Ok(()));
        assert_eq!(of_literal("::1", Listed), Ok(()));
        assert_eq!(of_literal("10.0.0.1", Unlisted), Err(Kind::Private));
        assert_eq!(of_literal("127.0.0.1", Unlisted), Err(Kind::Loopback));
        assert_eq!(of_literal("169.254.169.254", ListedPrivate), Err(Kind::LinkLocal));
    }
}
