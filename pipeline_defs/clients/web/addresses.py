"""The address guard: which hosts and IP addresses may be requested.

It keeps a sheet or a redirect from reaching private networks. It does no I/O itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Some versions of Python call these global: protocol assignments, and Azure's host agent.
_ALSO_PRIVATE = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


@lru_cache(maxsize=4096)
def parse_address(host: str) -> Address | None:
    """The IP address, or None if the host is a name."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        is_special = address.is_multicast or any(address in block for block in _ALSO_PRIVATE)
        return address.is_global and not is_special
    # These forms carry an IPv4 address, which is where the packets end up.
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if carried := address.ipv4_mapped or address.sixtofour:
        return is_public(carried)
    return address in _GLOBAL_UNICAST and address.is_global


@dataclass(frozen=True)
class AddressRules:
    hosts: frozenset[str] = frozenset()  # `name`, or `name:port` for that port alone.
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    offline: bool = False

    @classmethod
    def allowing(cls, entries: Iterable[str], *, offline: bool = False) -> Self:
        hosts, networks = set(), []
        for entry in entries:
            try:
                networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                hosts.add(_plain(entry.replace("[", "").replace("]", "")))
        return cls(frozenset(hosts), tuple(networks), offline)

    def trusts(self, host: str, port: int) -> bool:
        """Whether the host is allowed by name, wherever that name leads."""
        name = _plain(host)
        return name in self.hosts or f"{name}:{port}" in self.hosts

    def permits(self, host: str) -> bool:
        """Whether a connection may be made to this numeric address."""
        address = parse_address(host)
        if address is None:
            return False
        if any(address in network for network in self.networks):
            return True
        return not self.offline and is_public(address)


def _plain(host: str) -> str:
    return host.lower().rstrip(".").removeprefix("www.")
