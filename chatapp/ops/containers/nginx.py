"""The certificate that nginx serves: the admin's own, or else a self-signed one."""

from pathlib import Path
from urllib.parse import urlsplit

from chatapp.base.config import ConfigError
from chatapp.base.disk import publish
from chatapp.ops import certificate


def provide_certificate(origin: str | None, folder: Path, own: Path) -> str:
    """Write site.pem, which holds both so that they change together. Returns what to report."""
    host = urlsplit(origin or "").hostname or ""
    if (name := certificate.name_of(host)) is None:
        raise ConfigError(
            f"HEARTH_HOSTNAME must be an address, or a name in ASCII such as "
            f"chat.example.com, not {host!r}."
        )
    if (own / "cert.pem").exists() or (own / "key.pem").exists():
        source, pem = "your certificate", certificate.checked(own / "cert.pem", own / "key.pem")
        if not certificate.covers(pem, str(name.value)):
            raise ConfigError(f"cert.pem is not for {name.value}. Set HEARTH_HOSTNAME to its name.")
    else:
        source = "a self-signed certificate"
        pem = certificate.self_signed(folder / "generated.pem", [name])
    publish(folder / "site.pem", pem)
    return f"{origin} has {source}, {certificate.describe(pem)}"
