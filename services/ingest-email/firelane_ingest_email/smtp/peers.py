"""Who is connected, whom we trust, and whether there is room for one more."""

from collections import Counter
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from firelane_platform.settings import Settings

Address = IPv4Address | IPv6Address


def address_of(host: object) -> Address:
    address = ip_address(str(host).partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def within(address: Address, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    return any(address in network for network in networks)


class Seats:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._taken: Counter[bytes] = Counter()

    def take(self, address: Address) -> bool:
        most = self._settings.smtp_max_connections
        if not within(address, self._settings.smtp_trusted_relays):
            most = (most + 1) // 2
        if self._taken[_holder(address)] >= most:
            return False
        self._taken[_holder(address)] += 1
        return True

    def leave(self, address: Address) -> None:
        holder = _holder(address)
        self._taken[holder] -= 1
        if not self._taken[holder]:
            del self._taken[holder]


def _holder(address: Address) -> bytes:
    """Whoever has one IPv6 address has the whole /64."""
    return address.packed[:8]
