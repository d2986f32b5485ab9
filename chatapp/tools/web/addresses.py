"""Keeping requests that a model asks for away from private addresses."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

import httpx

from chatapp.tools.errors import ToolError

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]

_UNICAST = IPv6Network("2000::/3")  # all public IPv6 addresses are in it
_NAT64 = IPv6Network("64:ff9b::/96")
# Python takes some of these for public. The last is a cloud's own service at a public address.
_SPECIAL = [ip_network(n) for n in ("192.0.0.0/24", "2001::/23", "168.63.129.16/32")]
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]+\.)*[a-z][a-z0-9-]*")


@dataclass(frozen=True)
class Exceptions:
    """What the admin allows although it is private."""

    hosts: frozenset[str] = frozenset()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()

    @classmethod
    def parse(cls, entries: Iterable[str]) -> Self:
        """Raises ValueError for an entry that is no host name, address or network."""
        listed = {entry.lower() for entry in entries}
        hosts = frozenset(filter(_HOST_NAME.fullmatch, listed))
        return cls(hosts, tuple(ip_network(entry, strict=False) for entry in listed - hosts))

    def allow(self, host: str, address: Address) -> bool:
        return host.rstrip(".") in self.hosts or any(address in net for net in self.networks)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class SsrfGuard(httpx.AsyncBaseTransport):
    """Resolves a name once and connects to an address that it checked, so DNS cannot switch it."""

    def __init__(
        self,
        exceptions: Exceptions,
        resolver: Resolver = resolve,
        inner: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._exceptions, self._resolve = exceptions, resolver
        # Connections are known by address, so a kept one could serve a name that TLS never checked.
        no_reuse = httpx.Limits(max_keepalive_connections=0)
        self._inner = inner or httpx.AsyncHTTPTransport(limits=no_reuse)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode("ascii")
        *first, last = await self._checked(host)
        for address in first:
            try:
                return await self._send(request, host, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send(request, host, last)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _checked(self, host: str) -> list[Address]:
        try:
            addresses = [ip_address(found) for found in await self._resolve(host)]
        except (OSError, ValueError):
            addresses = []
        if not addresses:
            raise ToolError(f"There is no host called {host}. Check the address.")
        for address in map(_unwrapped, addresses):
            if not (_is_public(address) or self._exceptions.allow(host, address)):
                raise ToolError(f"{host} is a private address, which an admin would have to allow.")
        return addresses

    async def _send(self, request: httpx.Request, host: str, address: Address) -> httpx.Response:
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._inner.handle_async_request(pinned)


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one only carries."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if any(address in network for network in _SPECIAL) or address.is_multicast:
        return False
    return address.is_global and (address.version == 4 or address in _UNICAST)
