"""Whether `hearth up` serves HTTP or HTTPS, with which certificate, and at which addresses."""

import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from chatapp.base.config import Config, ConfigError
from chatapp.base.disk import publish
from chatapp.ops import address, certificate


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    cert: Path | None = None
    key: Path | None = None
    plain_http: bool = False


@dataclass(frozen=True)
class Endpoint:
    listener: socket.socket
    local: str  # the origin to give whoever is at this machine
    network: list[str]  # further origins, for others
    pem: Path | None = None  # the certificate and key, for HTTPS
    notice: str = ""


def choose(config: Config, options: Options, listener: socket.socket) -> Endpoint:
    hosts = [address.local_host(listener), *address.network_hosts(listener)]

    def at(scheme: str, hosts: list[str], pem: Path | None = None, notice: str = "") -> Endpoint:
        local, *network = (address.origin(scheme, h, listener.getsockname()[1]) for h in hosts)
        return Endpoint(listener, local, network, pem, notice)

    try:
        if options.cert:
            pem = _given(options.cert, options.key or options.cert, config.origin)
            named = [host for host in certificate.hosts(pem) if "*" not in host]
            notice = f"It has your certificate, {certificate.describe(pem)}"
            return at("https", named[:1] or hosts, _stored(config, "site.pem", pem), notice)
        if address.is_loopback(listener) or config.origin:
            return at("http", hosts)
        if options.plain_http:
            notice = "With --plain-http, passwords and chats cross the network in the clear."
            return at("http", hosts, notice=notice)
        return at("https", hosts, *_own(config, [*hosts, options.host]))
    except OSError as error:
        raise ConfigError(f"{error.filename} cannot be used: {error.strerror}.") from error


def _given(cert: Path, key: Path, origin: str | None) -> bytes:
    pem = certificate.checked(cert, key)
    parts = urlsplit(origin or "")
    if parts.scheme == "http":
        raise ConfigError("With --cert, HEARTH_ORIGIN must start with https://.")
    if parts.hostname and not certificate.covers(pem, parts.hostname):
        raise ConfigError(f"{cert.name} is not for {parts.hostname}, which HEARTH_ORIGIN names.")
    return pem


def _own(config: Config, hosts: list[str]) -> tuple[Path, str]:
    machine = socket.gethostname()
    wanted = [machine, f"{machine.partition('.')[0]}.local", "localhost", "::1", *hosts]
    names = [certificate.name_of(host.lower()) for host in wanted if host not in ("0.0.0.0", "::")]  # noqa: S104
    path = _folder(config) / "generated.pem"
    pem = certificate.self_signed(path, list(dict.fromkeys(n for n in names if n is not None)))
    public = _stored(config, "certificate.pem", certificate.without_key(pem))
    return path, (
        f"It has a self-signed certificate, {certificate.describe(pem)}\n"
        f"Browsers warn of it until they trust {public}. To use your own, pass --cert and --key."
    )


def _stored(config: Config, name: str, content: bytes) -> Path:
    path = _folder(config) / name
    if not path.exists() or path.read_bytes() != content:  # so that it starts on a full disk
        publish(path, content)
    return path


def _folder(config: Config) -> Path:
    folder = config.data / "tls"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
