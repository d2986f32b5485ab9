"""The certificate and key that nginx serves: the admin's own, or else a self-signed one."""

import ipaddress
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID

from chatapp.config import ConfigError
from chatapp.ops.containers.passwords import publish

_LIFETIME = timedelta(days=820)  # Apple's systems refuse more than 825
_RENEW_WITHIN = timedelta(days=90)


def provide(origin: str | None, folder: Path, own: Path) -> str:
    """Write site.pem, which holds both so that they change together. Returns what to report."""
    name = _name(origin)
    if (own / "cert.pem").exists() or (own / "key.pem").exists():
        source, content = "your certificate", _checked(own, name)
    else:
        source, content = "a self-signed certificate", _generated(folder / "generated.pem", name)
    publish(folder / "site.pem", content)
    leaf = x509.load_pem_x509_certificates(content)[0]
    return (
        f"{origin} has {source}, good until {leaf.not_valid_after_utc:%Y-%m-%d}.\n"
        f"Its SHA-256 fingerprint is {leaf.fingerprint(hashes.SHA256()).hex(':').upper()}"
    )


def _name(origin: str | None) -> x509.DNSName | x509.IPAddress:
    host = urlsplit(origin or "").hostname or ""
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
            raise ConfigError(
                f"HEARTH_HOSTNAME must be an address, or a name in ASCII such as "
                f"chat.example.com, not {host!r}."
            ) from None
        return x509.DNSName(host)


def _checked(own: Path, name: x509.GeneralName) -> bytes:
    certificate, key_file = own / "cert.pem", own / "key.pem"
    try:
        chain = x509.load_pem_x509_certificates(certificate.read_bytes())
    except ValueError:
        raise ConfigError("cert.pem holds no certificate in PEM form.") from None
    try:
        key = formats.load_pem_private_key(key_file.read_bytes(), password=None)
    except (TypeError, ValueError):
        raise ConfigError("key.pem must hold a key in PEM form, with no passphrase.") from None
    leaf = chain[0]
    if leaf.public_key() != key.public_key():
        raise ConfigError("key.pem is not the key of the first certificate in cert.pem.")
    if leaf.not_valid_after_utc < datetime.now(UTC):
        raise ConfigError(f"cert.pem expired on {leaf.not_valid_after_utc:%Y-%m-%d}.")
    if not _covers(leaf, name):
        raise ConfigError(f"cert.pem is not for {name.value}. Set HEARTH_HOSTNAME to its name.")
    return _as_pem(chain, key)


def _covers(certificate: x509.Certificate, name: x509.GeneralName) -> bool:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False  # Browsers do not look at the common name.
    host = str(name.value)
    wanted = {host, f"*.{host.partition('.')[2]}"}
    return any(str(each.value).lower() in wanted for each in names)


def _generated(path: Path, name: x509.GeneralName) -> bytes:
    """The same one for as long as it will do, since people have told their browsers to trust it."""
    now = datetime.now(UTC)
    if path.exists():
        kept = x509.load_pem_x509_certificates(path.read_bytes())[0]
        if _covers(kept, name) and kept.not_valid_after_utc > now + _RENEW_WITHIN:
            return path.read_bytes()
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Hearth {name.value}"[:64])])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    publish(path, _as_pem([certificate], key))
    return path.read_bytes()


def _as_pem(chain: list[x509.Certificate], key: PrivateKeyTypes) -> bytes:
    pem = formats.Encoding.PEM
    secret = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    return b"".join(certificate.public_bytes(pem) for certificate in chain) + secret
