"""The way into a session. Passwords, links and providers all end at `admit`."""

import time

from django.contrib import auth
from django.http import HttpRequest

from chatapp.accounts import audit, joining, keys, people, throttle, totp
from chatapp.accounts.jobs import sweep
from chatapp.accounts.models import User
from chatapp.accounts.throttle import AttemptLimit
from chatapp.base import live
from chatapp.base.errors import ConflictError, ForbiddenError, InvalidError
from chatapp.base.jobs.registry import enqueue

SUSPENDED = "This account is suspended. Ask an admin."
_HALFWAY = "awaiting_code"
_HALFWAY_SECONDS = 600


def check_credentials(request: HttpRequest, username: str, password: str) -> User:
    known = people.find(username)
    # A new password or a rescue starts the count afresh. Unknown names are counted alike.
    account = f"{known.pk} {known.get_session_auth_hash()}" if known else username.casefold()
    address = throttle.address_of(request)
    user_id = known.pk if known else None
    # The tightest limit is on the pair, so that one guesser does not lock the owner out.
    allowances = (
        AttemptLimit(f"pair {address} {account}", 10, user_id),
        AttemptLimit(f"account {account}", 50, user_id),
        AttemptLimit(f"address {address}", 200),
    )
    throttle.spend(*allowances)
    if known is None:
        User().set_password(password)  # takes as long as a check would
    if known is None or not known.check_password(password):
        raise InvalidError("The name or the password is wrong.")
    throttle.refund(*allowances)
    return known


def admit(request: HttpRequest, user: User) -> User | None:
    """Sign in someone who has shown who they are. None if they have yet to give a code."""
    if not user.is_active:
        raise ForbiddenError(SUSPENDED)
    if not totp.is_enabled(user):
        return _begin(request, user)
    offer = request.session.get(joining.OFFER)
    end(request)
    request.session[joining.OFFER] = offer
    request.session[_HALFWAY] = [user.pk, user.get_session_auth_hash(), time.time()]
    return None


def is_code_due(request: HttpRequest) -> bool:
    user = _halfway(request)
    return user is not None and totp.is_enabled(user)


def _halfway(request: HttpRequest) -> User | None:
    if _HALFWAY not in request.session:
        return None
    user_id, auth_hash, since = request.session[_HALFWAY]
    user = User.objects.filter(pk=user_id, is_active=True).first()
    in_time = time.time() - since < _HALFWAY_SECONDS
    return user if user and in_time and user.get_session_auth_hash() == auth_hash else None


def give_code(request: HttpRequest, code: str) -> User:
    user = _halfway(request)
    if user is None:
        raise ConflictError("That took too long. Sign in again.")
    if totp.is_enabled(user):  # or an admin has turned it off while they waited
        totp.verify(user, code)
    return _begin(request, user)


def end(request: HttpRequest) -> None:
    user_id = request.user.pk
    auth.logout(request)
    if user_id:
        live.publish(user_id, live.Hint("session"))


def _begin(request: HttpRequest, user: User) -> User:
    previous_id = request.user.pk
    request.session.pop(_HALFWAY, None)
    for key in keys.of(user).filter(ends_at_sign_in=True):
        keys.revoke(key)
    joining.take_offer(request, user)
    auth.login(request, user)
    if previous_id:
        live.publish(previous_id, live.Hint("session"))
    if user.is_staff:
        audit.record(user, "user.sign_in", user, f"from {throttle.address_of(request)}")
    enqueue(sweep, key="all")
    return user
