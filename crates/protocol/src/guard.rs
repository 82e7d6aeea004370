//! Where a URL chosen by a stranger may lead.
//!
//! Anyone can register a provider, and so choose a URL that this client will call from inside the user's
//! network. A host checks the URL, then every address that its name resolves to, and dials only those.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::{TransportError, TransportFault};

/// The rules for [`Trust::Untrusted`](crate::Trust::Untrusted) requests: HTTPS to public addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    allow_loopback: bool,
}

impl Guard {
    /// Also admits this machine, with plain HTTP for `localhost`, `127.0.0.1` and `[::1]`. No other range.
    pub fn allow_loopback(self, allow_loopback: bool) -> Self {
        Self { allow_loopback }
    }

    /// Judges what can be known without a look-up. A name still needs [`Guard::check_address`].
    pub fn check_url(self, url: &Url) -> Result<(), TransportError> {
        let plain_http = url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if url.scheme() != "https" && !plain_http {
            return Err(blocked("its URL does not use https"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(blocked("its URL holds a user name or a password"));
        }
        match url.host() {
            Some(Host::Ipv4(address)) => self.check_address("", address.into()),
            Some(Host::Ipv6(address)) => self.check_address("", address.into()),
            Some(Host::Domain(name)) if is_localhost(name) => self.check_address(name, Ipv4Addr::LOCALHOST.into()),
            Some(Host::Domain(_)) => Ok(()),
            None => Err(blocked("its URL has no host")),
        }
    }

    /// Judges one address that `name` resolved to. If any is refused, none may be dialled.
    pub fn check_address(self, name: &str, address: IpAddr) -> Result<(), TransportError> {
        if address.to_canonical().is_loopback() {
            let refusal = || blocked("it is on this machine, and loopback addresses are not allowed");
            self.allow_loopback.then_some(()).ok_or_else(refusal)
        } else if is_localhost(name) {
            // The name is trusted with plain HTTP, which must not leave the machine.
            Err(blocked(&format!("`localhost` resolves to {address}, which is not this machine")))
        } else if is_public(address) {
            Ok(())
        } else {
            Err(blocked(&format!("{address} is a private or reserved address")))
        }
    }
}

/// Whether an address is on the public internet. An IPv4 address mapped into IPv6 is judged as itself.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let within = |&(first, bits): &([u8; 4], u32)| {
                (address.to_bits() ^ u32::from_be_bytes(first)).leading_zeros() >= bits
            };
            !RESERVED_V4.iter().any(within)
        }
        IpAddr::V6(address) => {
            let within = |&([a, b, c], bits): &([u16; 3], u32)| {
                (address.to_bits() ^ Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0).to_bits()).leading_zeros() >= bits
            };
            within(&GLOBAL_V6) && !RESERVED_V6.iter().any(within)
        }
    }
}

const RESERVED_V4: [([u8; 4], u32); 18] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 31, 196, 0], 24),
    ([192, 52, 193, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([192, 175, 48, 0], 24),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 4),
    ([240, 0, 0, 0], 4),
];

/// Everything outside this range is local, multicast, translated or unassigned.
const GLOBAL_V6: ([u16; 3], u32) = ([0x2000, 0, 0], 3);

const RESERVED_V6: [([u16; 3], u32); 5] = [
    ([0x2001, 0, 0], 23),
    ([0x2001, 0xdb8, 0], 32),
    ([0x2002, 0, 0], 16),
    ([0x2620, 0x4f, 0x8000], 48),
    ([0x3fff, 0, 0], 20),
];

fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

fn blocked(reason: &str) -> TransportError {
    TransportError::new(TransportFault::Blocked, format!("the address guard refused this host: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(guard: Guard, url: &str) -> bool {
        guard.check_url(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn reserved_ranges_are_refused_up_to_their_edges() {
        let reserved = "0.255.255.255 10.0.0.0 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.31.255.255 \
            192.0.0.9 192.0.2.1 192.31.196.1 192.52.193.1 192.88.99.1 192.168.1.1 192.175.48.1 198.19.255.255 \
            198.51.100.1 203.0.113.1 224.0.0.0 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:0:a00:1 \
            64:ff9b::a00:1 64:ff9b:1::1 100::1 2001:1ff::1 2001:db8::1 2002::1 2620:4f:8000::1 3fff:fff::1 5f00::1 \
            fd00::1 fe80::1 fec0::1 ff02::1";
        let public = "1.0.0.0 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0 \
            223.255.255.255 ::ffff:11.0.0.0 2001:200::1 2003::1 2620:4f:8001::1 3fff:1000::1";
        for (addresses, expected) in [(reserved, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn only_https_to_a_public_host_passes_by_default() {
        assert!(admits(Guard::default(), "https://fred.example/api"));
        for url in [
            "http://fred.example",
            "ftp://fred.example",
            "https://me:pw@fred.example",
            "http://localhost",
            "https://A.LocalHost.",
            "https://2130706433",
            "https://0x7f.1",
            "https://012.1",
            "https://[::ffff:7f00:1]",
        ] {
            assert!(!admits(Guard::default(), url), "{url}");
        }
    }

    #[test]
    fn the_loopback_opt_in_admits_nothing_else() {
        let guard = Guard::default().allow_loopback(true);
        for url in ["http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1", "https://127.0.0.2"] {
            assert!(admits(guard, url), "{url}");
        }
        for url in ["http://127.0.0.2", "http://a.localhost", "http://fred.example", "https://10.0.0.1", "https://0"] {
            assert!(!admits(guard, url), "{url}");
        }
        assert!(guard.check_address("localhost", [11, 0, 0, 0].into()).is_err());
    }
}
