//! Which user of the machine is at the other end of a connection. Only Linux can tell.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};

/// Whether the socket that is connected from `peer` to `local` is open in a process, and was made by our own user.
#[cfg(target_os = "linux")]
pub(super) fn is_ours(peer: SocketAddr, local: SocketAddr) -> bool {
    owner(peer, local) == Some(nix::unistd::geteuid().as_raw())
}

/// Tries it on a connection to ourselves, since a kernel or a sandbox may lack or forbid the query.
pub(crate) fn can_tell_owner() -> bool {
    let trial = || {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        Ok::<_, std::io::Error>(is_ours(client.local_addr()?, listener.local_addr()?))
    };
    trial().unwrap_or(false)
}

/// Asks the kernel about that one socket, as `ss` does. The messages are laid out in `sock_diag(7)`.
#[cfg(target_os = "linux")]
fn owner(peer: SocketAddr, local: SocketAddr) -> Option<u32> {
    use std::os::fd::AsRawFd;

    use nix::{
        libc::{AF_INET, IPPROTO_TCP, NLM_F_REQUEST},
        sys::socket::{
            AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, connect, recv, send, socket,
        },
    };

    const SOCK_DIAG_BY_FAMILY: [u8; 2] = 20_u16.to_ne_bytes();
    const REQUEST_BYTES: u32 = 72;

    let (SocketAddr::V4(peer), SocketAddr::V4(local)) = (peer, local) else { return None };
    let ports = [peer.port().to_be_bytes(), local.port().to_be_bytes()].concat();
    let request: [&[u8]; 13] = [
        // The netlink header, which ends with a sequence number and a sender.
        &REQUEST_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY,
        &(NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        // `inet_diag_req_v2`, for a socket in any state.
        &[AF_INET as u8, IPPROTO_TCP as u8, 0, 0],
        &[0xFF; 4],
        // `inet_diag_sockid`, with room for IPv6 addresses, no interface and no cookie.
        &ports,
        &peer.ip().octets(),
        &[0; 12],
        &local.ip().octets(),
        &[0; 12],
        &[0; 4],
        &[0xFF; 8],
    ];
    let netlink =
        socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag);
    let (netlink, mut answer) = (netlink.ok()?, [0; 512]);
    // Once it is connected to the kernel, no other process can send to it.
    connect(netlink.as_raw_fd(), &NetlinkAddr::new(0, 0)).ok()?;
    send(netlink.as_raw_fd(), &request.concat(), MsgFlags::empty()).ok()?;
    let length = recv(netlink.as_raw_fd(), &mut answer, MsgFlags::MSG_DONTWAIT).ok()?;
    let number = |at: usize| Some(u32::from_ne_bytes(*answer[..length].get(at..)?.first_chunk()?));
    let (user, inode) = (number(80)?, number(84)?);
    // With no such connection, the kernel answers with a socket that listens on the peer's port. And a socket that
    // its process has closed has no inode, and may be said to be root's.
    (answer[4..6] == SOCK_DIAG_BY_FAMILY && answer[20..24] == ports && inode != 0).then_some(user)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_ours(_peer: SocketAddr, _local: SocketAddr) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::Shutdown;

    use super::*;

    #[test]
    fn only_a_connection_that_is_still_open_has_an_owner() {
        let [listener, other] = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert!(is_ours(peer, local));
        client.shutdown(Shutdown::Write).unwrap();
        assert!(is_ours(peer, local));
        drop(client);
        assert_eq!(owner(peer, local), None);
        assert_eq!(owner(other.local_addr().unwrap(), local), None);
    }
}
