"""Limits on guessing, counted in the database so that they hold across processes."""

import ipaddress
import math
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from chatapp.accounts.models import Attempts, User
from chatapp.base.errors import LimitError

WINDOW = timedelta(minutes=15)


@dataclass(frozen=True)
class AttemptLimit:
    subject: str
    tries: int
    user_id: int | None = None

    @property
    def key(self) -> str:
        """Keyed, since people type their password into the field for their name."""
        return salted_hmac("hearth.throttle", self.subject, algorithm="sha256").hexdigest()


@transaction.atomic
def spend(*allowances: AttemptLimit) -> None:
    """Count a try against all of them or none. Call it before the check, or a burst slips by."""
    now = timezone.now()
    for allowance in allowances:
        fresh = {"count": 0, "until": now + WINDOW, "user_id": allowance.user_id}
        attempts, _ = Attempts.objects.get_or_create(key=allowance.key, defaults=fresh)
        row = Attempts.objects.filter(key=allowance.key)
        row.filter(until__lte=now).update(**fresh)
        if not row.filter(count__lt=allowance.tries).update(count=F("count") + 1):
            seconds = max(1, math.ceil((attempts.until - now).total_seconds()))
            raise LimitError(
                f"Too many tries. Try again in {math.ceil(seconds / 60)} min.", seconds
            )


def refund(*allowances: AttemptLimit) -> None:
    """A try that was right does not count."""
    for allowance in allowances:
        Attempts.objects.filter(key=allowance.key, count__gt=0).update(count=F("count") - 1)


def lift(user: User) -> None:
    """An admin has helped this person back in, so earlier tries no longer count."""
    Attempts.objects.filter(user_id=user.pk).delete()


def address_of(request: HttpRequest) -> str:
    """The caller's address. A proxy's word is taken only if HEARTH_ORIGIN says there is one."""
    peer = str(request.META.get("REMOTE_ADDR", ""))
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    try:
        address = ipaddress.ip_address(peer)
        if settings.CONFIG.origin and forwarded and address.is_private:
            address = ipaddress.ip_address(forwarded)
    except ValueError:
        return peer
    if isinstance(address, ipaddress.IPv6Address):  # one machine may use any address of its /64
        return str(address.ipv4_mapped or ipaddress.IPv6Network((address, 64), strict=False))
    return str(address)
