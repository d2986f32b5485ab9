"""Secrets that must be read back, encrypted so that a copy of the database does not hold them."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from chatapp.errors import UnavailableError


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def unseal(sealed: str) -> str:
    try:
        return _cipher().decrypt(sealed).decode() if sealed else ""
    except InvalidToken:
        raise UnavailableError(
            "A stored secret cannot be read, since Hearth's secret key has changed. An admin "
            "must restore that key or enter the secret again."
        ) from None


def _cipher() -> Fernet:
    key = salted_hmac("hearth.sealing", "key", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
