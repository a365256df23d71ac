"""Keeps a crawl of a public site away from private, loopback and link-local addresses."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

NAT64 = ip_network("64:ff9b::/96")


def is_private(address: str) -> bool:
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):  # these forms reach an IPv4 address
        ip = ip.ipv4_mapped or ip.sixtofour or (IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip)
    return not ip.is_global or ip.is_multicast


def look_up(hostname: str) -> list[str]:
    """A name that does not resolve has no addresses."""
    try:
        found = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(info[4][0]) for info in found))


async def addresses_of(hostname: str) -> list[str]:
    return await asyncio.to_thread(look_up, hostname)


class AddressGuard:
    def __init__(self, allow_private: bool | None, start_hostname: str) -> None:
        self.allow_private = allow_private  # None until the start URL has decided
        self._start_hostname = start_hostname
        self._deciding = asyncio.Lock()

    async def decide(self) -> None:
        """Unless the user has chosen, allow private addresses if the start URL's name has no others."""
        async with self._deciding:
            if self.allow_private is None:
                addresses = await addresses_of(self._start_hostname)
                self.allow_private = bool(addresses) and all(map(is_private, addresses))

    async def check_name(self, hostname: str) -> None:
        """For when something else connects, such as a proxy, and all that can be checked is the name."""
        for address in await addresses_of(hostname):
            self.check(address)

    def check(self, address: str) -> None:
        """Call this with the very address that is about to be connected to: a name may resolve anew."""
        if not self.allow_private and is_private(address):
            raise FetchError(Reason.PRIVATE_ADDRESS, f"{address} is a private address")
