"""Where Hearth listens, and the address to give people for it."""

import argparse
import errno
import ipaddress
import socket

import psutil

from chatapp.base.config import ConfigError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_ORIGIN = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"


def port(value: str) -> int:
    """For argparse."""
    if not (value.isdecimal() and int(value) <= 65535):
        raise argparse.ArgumentTypeError("must be a number from 0 to 65535")
    return int(value)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host, port), family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ConfigError(
                f"Port {port} is in use, perhaps by another Hearth. Choose another with --port."
            ) from error
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error}") from error
    # Connections inherit it. Without it, each small event can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def free_port() -> int:
    """For a server that is about to start, and binds with SO_REUSEADDR.

    A connection is left in TIME_WAIT on it, so for a minute the system gives it to nobody else.
    """
    with socket.create_server((DEFAULT_HOST, 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()  # the end that closes first is the one that waits
        return int(probe.getsockname()[1])


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def local_host(listener: socket.socket) -> str:
    """Its address from this machine."""
    host: str = listener.getsockname()[0]
    return DEFAULT_HOST if ipaddress.ip_address(host).is_unspecified else host


def network_hosts(listener: socket.socket) -> list[str]:
    """Its further addresses, if it listens on every interface."""
    if not ipaddress.ip_address(listener.getsockname()[0]).is_unspecified:
        return []
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = [
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    ]
    return [str(each) for each in addresses if not (each.is_loopback or each.is_link_local)]


def origin(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
