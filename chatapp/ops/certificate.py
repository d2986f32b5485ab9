"""A certificate and its key as one PEM file, for `hearth up` and for Compose's nginx."""

import ipaddress
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID

from chatapp.base.config import ConfigError
from chatapp.base.disk import publish

_LIFETIME = timedelta(days=820)  # Apple's systems refuse more than 825
_RENEW_WITHIN = timedelta(days=90)

Name = x509.DNSName | x509.IPAddress


def name_of(host: str) -> Name | None:
    """None if no certificate can be for it."""
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        is_valid = re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host)
        return x509.DNSName(host) if is_valid else None


def checked(certificate: Path, key_file: Path) -> bytes:
    """The admin's own, unless browsers would refuse it under any name."""
    try:
        chain = x509.load_pem_x509_certificates(certificate.read_bytes())
    except ValueError:
        raise ConfigError(f"{certificate.name} holds no certificate in PEM form.") from None
    try:
        key = formats.load_pem_private_key(key_file.read_bytes(), password=None)
    except (TypeError, ValueError):
        raise ConfigError(
            f"{key_file.name} must hold a key in PEM form, with no passphrase."
        ) from None
    leaf = chain[0]
    if leaf.public_key() != key.public_key():
        raise ConfigError(
            f"{key_file.name} is not the key of the first certificate in {certificate.name}."
        )
    if leaf.not_valid_after_utc < datetime.now(UTC):
        raise ConfigError(f"{certificate.name} expired on {leaf.not_valid_after_utc:%Y-%m-%d}.")
    return _as_pem(chain, key)


def hosts(pem: bytes) -> list[str]:
    """The names and addresses that it is for. Browsers do not look at the common name."""
    try:
        names = _leaf(pem).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    return [str(each.value).lower() for each in names if isinstance(each, Name)]


def covers(pem: bytes, host: str) -> bool:
    return not {host, f"*.{host.partition('.')[2]}"}.isdisjoint(hosts(pem))


def describe(pem: bytes) -> str:
    leaf = _leaf(pem)
    return (
        f"good until {leaf.not_valid_after_utc:%Y-%m-%d}.\n"
        f"Its SHA-256 fingerprint is {leaf.fingerprint(hashes.SHA256()).hex(':').upper()}"
    )


def without_key(pem: bytes) -> bytes:
    return _leaf(pem).public_bytes(formats.Encoding.PEM)


def self_signed(path: Path, names: Sequence[Name]) -> bytes:
    """The same one for as long as it will do, since people have told their browsers to trust it."""
    now = datetime.now(UTC)
    if path.exists():
        kept = path.read_bytes()
        is_fresh = _leaf(kept).not_valid_after_utc > now + _RENEW_WITHIN
        if is_fresh and all(covers(kept, str(name.value)) for name in names):
            return kept
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Hearth {names[0].value}"[:64])]
    )
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    publish(path, _as_pem([certificate], key))
    return path.read_bytes()


def _leaf(pem: bytes) -> x509.Certificate:
    return x509.load_pem_x509_certificates(pem)[0]


def _as_pem(chain: list[x509.Certificate], key: PrivateKeyTypes) -> bytes:
    pem = formats.Encoding.PEM
    secret = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    return b"".join(certificate.public_bytes(pem) for certificate in chain) + secret
