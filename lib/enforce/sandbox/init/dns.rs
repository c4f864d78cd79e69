//! Just enough DNS to read the name in a query, and to answer with one address or none.

use std::net::Ipv4Addr;

const HEADER_BYTES: usize = 12;
const LONGEST_NAME: usize = 253;
const A: u16 = 1;
const PTR: u16 = 12;
const AAAA: u16 = 28;
const NO_SUCH_NAME: u8 = 3;

pub struct Query<'a> {
    /// The header and the question, which a reply repeats.
    bytes: &'a [u8],
    pub name: String,
    kind: u16,
}

impl<'a> Query<'a> {
    /// `None` unless it is a standard query with one question, for what could be a host's name.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&[_, _, ..8, _, 0, 1, ..], mut rest) = bytes.split_first_chunk::<HEADER_BYTES>()?
        else {
            return None;
        };
        let mut labels = Vec::new();
        while let length @ 1.. = usize::from(*rest.split_off_first()?) {
            let label = rest.split_off(..length)?;
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
            labels.push(str::from_utf8(label).ok().filter(|_| label.iter().all(is_plain))?);
        }
        let (&[high, low, _, _], rest) = rest.split_first_chunk()?;
        let name = Some(labels.join(".").to_ascii_lowercase());
        let name = name.filter(|name| (1..=LONGEST_NAME).contains(&name.len()))?;
        Some(Self {
            bytes: &bytes[..bytes.len() - rest.len()],
            name,
            kind: u16::from_be_bytes([high, low]),
        })
    }

    /// False for a reverse look-up, and for the IPv6 query that resolvers send beside the IPv4 one.
    pub fn names_a_destination(&self) -> bool {
        !matches!(self.kind, PTR | AAAA)
    }

    /// A reply with no record, which leaves open whether the name exists.
    pub fn empty_reply(&self) -> Vec<u8> {
        let mut reply = self.bytes.to_vec();
        // A response from a recursive server, with no records yet.
        (reply[2], reply[3]) = (reply[2] | 0x80, 0x80);
        reply[6..HEADER_BYTES].fill(0);
        reply
    }

    /// A reply that gives the name's address, or says that there is no such name.
    pub fn reply(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let mut reply = self.empty_reply();
        match address {
            None => reply[3] |= NO_SUCH_NAME,
            Some(address) if self.kind == A => {
                reply[7] = 1;
                // The question's name, type A, class IN, no time to live, and four bytes.
                reply.extend([0xc0, HEADER_BYTES as u8, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]);
                reply.extend(address.octets());
            }
            Some(_) => {}
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"id\x01\0\0\x01\0\0\0\0\0\0\x03Api\x04test\0\0\x01\0\x01";

    #[test]
    fn only_a_whole_query_for_a_plain_name_is_read() {
        assert_eq!(Query::parse(QUERY).unwrap().name, "api.test");
        assert!((0..QUERY.len()).all(|cut| Query::parse(&QUERY[..cut]).is_none()));
        for byte in [b' ', b'\n', b'.', 0xff] {
            let mut query = QUERY.to_vec();
            query[14] = byte;
            assert!(Query::parse(&query).is_none());
        }
    }
}
