"""Secrets that must be read back, encrypted so that a copy of the database does not hold them."""

import base64
import re

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from chatapp.base.errors import UnavailableError

_SEALED = re.compile(rb"gAAAAA[\w-]{90,}={0,2}")  # as every Fernet token looks


def seal(secret: str, key: str | None = None) -> str:
    """Under Hearth's secret key, unless another is given."""
    return _cipher(key).encrypt(secret.encode()).decode() if secret else ""


def unseal(sealed: str, key: str | None = None) -> str:
    try:
        return _cipher(key).decrypt(sealed).decode() if sealed else ""
    except InvalidToken:
        raise UnavailableError(
            "A stored secret cannot be read, since Hearth's secret key has changed. An admin "
            "must restore that key or enter the secret again."
        ) from None


def reseal(text: bytes, old_key: str) -> bytes:
    """Seal under the present secret key whatever in the text was sealed under an earlier one."""

    def again(found: re.Match[bytes]) -> bytes:
        try:
            return _cipher().encrypt(_cipher(old_key).decrypt(found[0]))
        except InvalidToken:
            return found[0]  # It only looks like one of ours.

    return _SEALED.sub(again, text)


def _cipher(secret_key: str | None = None) -> Fernet:
    key = salted_hmac("hearth.sealing", "key", secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
