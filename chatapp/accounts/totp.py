"""The second step of signing in: a code from an authenticator app, or a recovery code."""

import base64
import hmac
import secrets
import time
from dataclasses import dataclass

import qrcode
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.db import transaction
from qrcode.image.svg import SvgPathFillImage

from chatapp.accounts import throttle
from chatapp.accounts.keys import digest
from chatapp.accounts.models import Authenticator, RecoveryCode, User
from chatapp.accounts.sealing import seal, unseal
from chatapp.base.errors import ConflictError, InvalidError

STEP_SECONDS = 30
RECOVERY_CODES = 10
_DIGITS = 6
_TRIES = 5
_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyz23456789"
_WRONG = "That code is wrong or has been used. Check your device's clock, and try the next one."


@dataclass(frozen=True)
class Setup:
    secret: str
    uri: str
    qr: str  # a data: URL


def is_enabled(user: User) -> bool:
    return Authenticator.objects.filter(user=user, confirmed=True).exists()


def recovery_codes_left(user: User) -> int:
    return RecoveryCode.objects.filter(authenticator__user=user).count()


def begin(user: User) -> Setup:
    """A new secret, which guards nothing until `confirm` has seen a code made from it."""
    if is_enabled(user):
        raise ConflictError("Two-step sign-in is already on. Turn it off first.")
    secret = base64.b32encode(secrets.token_bytes(20)).decode()
    Authenticator.objects.update_or_create(user=user, defaults={"secret": seal(secret)})
    uri = _generator(secret).get_provisioning_uri(user.username, "Hearth")
    drawing = qrcode.make(uri, image_factory=SvgPathFillImage).to_string()
    return Setup(secret, uri, f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}")


@transaction.atomic
def confirm(user: User, code: str) -> list[str]:
    authenticator = Authenticator.objects.filter(user=user, confirmed=False).first()
    if authenticator is None:
        raise ConflictError("No set-up is under way. Start again.")
    if not _spend_step(authenticator, _plain(code)):
        raise InvalidError(_WRONG)
    authenticator.confirmed = True
    authenticator.save(update_fields=["confirmed"])
    return renew_recovery_codes(user)


@transaction.atomic
def renew_recovery_codes(user: User) -> list[str]:
    authenticator = Authenticator.objects.filter(user=user, confirmed=True).first()
    if authenticator is None:
        raise ConflictError("Turn two-step sign-in on first.")
    codes = [_recovery_code() for _ in range(RECOVERY_CODES)]
    authenticator.recovery_codes.all().delete()
    RecoveryCode.objects.bulk_create(
        RecoveryCode(authenticator=authenticator, digest=digest(_plain(code))) for code in codes
    )
    return codes


def verify(user: User, code: str) -> None:
    """Spend a code of either kind, or refuse."""
    allowance = throttle.AttemptLimit(f"code {user.pk} {user.session_epoch}", _TRIES, user.pk)
    throttle.spend(allowance)
    code = _plain(code)
    authenticator = Authenticator.objects.filter(user=user, confirmed=True).first()
    if authenticator is None:
        raise ConflictError("Two-step sign-in has been turned off. Sign in again.")
    if len(code) == _DIGITS:
        right = _spend_step(authenticator, code)
    else:
        right = authenticator.recovery_codes.filter(digest=digest(code)).delete()[0] > 0
    if not right:
        raise InvalidError(_WRONG)
    throttle.refund(allowance)


def disable_two_step(user: User) -> None:
    Authenticator.objects.filter(user=user).delete()
    throttle.lift(user)


def _spend_step(authenticator: Authenticator, code: str) -> bool:
    """The clock may be a step out either way. No step is taken twice, by any process."""
    generator = _generator(unseal(authenticator.secret))
    now = int(time.time()) // STEP_SECONDS
    for step in (now - 1, now, now + 1):
        if hmac.compare_digest(generator.generate(step * STEP_SECONDS), code.encode()):
            unspent = Authenticator.objects.filter(pk=authenticator.pk, last_step__lt=step)
            return unspent.update(last_step=step) > 0
    return False


def _generator(secret: str) -> TOTP:
    # Authenticator apps agree on SHA-1 alone, and its collisions do not weaken an HMAC.
    return TOTP(base64.b32decode(secret), _DIGITS, SHA1(), STEP_SECONDS)  # noqa: S303


def _recovery_code() -> str:
    """79 bits, so that a fast digest is enough."""
    return "-".join("".join(secrets.choice(_UNMISTAKABLE) for _ in range(4)) for _ in range(4))


def _plain(code: str) -> str:
    return "".join(character for character in code.lower() if character.isalnum())
