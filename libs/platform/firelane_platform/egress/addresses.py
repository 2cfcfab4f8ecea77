"""Which addresses a step may reach. Nothing here touches the network."""

import contextlib
import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import idna

Address = IPv4Address | IPv6Address

_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` is true for each of these in some Python release. The rest of IPv6's special ranges (NAT64,
# IPv4-compatible, site-local, multicast) lie outside global unicast.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, among them Teredo
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
]


def is_public(ip: str | Address) -> bool:
    address = _unmapped(ip)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def canonical_host(host: str) -> str:
    """One spelling of a name or an address: `0x7f.1` is `127.0.0.1`. Raises ValueError."""
    if ":" in host:
        return str(IPv6Address(host.removeprefix("[").removesuffix("]")))
    name = host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()
    if not _HOST_NAME.fullmatch(name.removesuffix(".")):
        raise ValueError("not a host name")
    with contextlib.suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(name.removesuffix(".")))
    return name


class EgressPolicy:
    """Public addresses, and the hosts and CIDRs in `allow`. Raises ValueError for a bad entry."""

    def __init__(self, allow: Iterable[str]) -> None:
        entries = [_parse_entry(entry.strip()) for entry in allow]
        self._names = {entry for entry in entries if isinstance(entry, str)}
        self._networks = [entry for entry in entries if not isinstance(entry, str)]

    def permits(self, host: str, ip: str | Address) -> bool:
        """Whether a connection meant for `host` may go to `ip`, the address that it resolved to."""
        address = _unmapped(ip)
        if is_public(address) or any(address in network for network in self._networks):
            return True
        try:
            return canonical_host(host).removesuffix(".") in self._names
        except ValueError:
            return False


def _unmapped(ip: str | Address) -> Address:
    address = ip_address(ip)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _parse_entry(entry: str) -> str | IPv4Network | IPv6Network:
    with contextlib.suppress(ValueError):
        return ip_network(entry.removeprefix("[").removesuffix("]"), strict=False)
    with contextlib.suppress(ValueError):
        name = canonical_host(entry).removesuffix(".")
        # No name ends in a number, so that is a mistyped address.
        if not name.rpartition(".")[2].isdigit():
            return name
    raise ValueError(
        f"FIRELANE_EGRESS_ALLOW: {entry.rpartition('@')[2]!r} is not a host name, an IP address or a CIDR. "
        "Write it with no scheme, port or wildcard, like `wiki.internal` or `10.0.0.0/8`."
    )
