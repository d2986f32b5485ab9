"""Making, finding and removing people."""

from django.contrib.auth import password_validation
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet

from chatapp.accounts import throttle
from chatapp.accounts.models import Role, SignInLink, User
from chatapp.base import live
from chatapp.base.errors import InvalidError
from chatapp.base.text import storable


def find(username: str) -> User | None:
    """Case does not matter, since phones capitalise the first letter."""
    name = User.normalize_username(storable(username))
    return User.objects.filter(username__iexact=name).first()


@transaction.atomic
def ensure(username: str, *, admin: bool = False) -> User:
    """The person of that name, made without a password if new. Never takes admin rights away."""
    user = find(username)
    if user is None:
        user = User(username=User.normalize_username(username))
        user.set_unusable_password()
        try:
            user.clean_fields()
        except ValidationError as error:
            rule = "A name has 1 to 150 letters, digits or @.+-_ signs, and no spaces."
            raise InvalidError(rule) from error
        user.save()
    if admin:
        user.role = Role.ADMIN
        user.save(update_fields=["is_staff", "is_superuser"])
    return user


def needs_setup() -> bool:
    """Whether there is no admin who can sign in to the page."""
    return not admins_with_passwords().exists()


def set_password(user: User, password: str) -> None:
    """Signs the person out everywhere, and spends any link that could set it again."""
    try:
        password_validation.validate_password(password, user)
    except ValidationError as error:
        raise InvalidError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save(update_fields=["password"])
    SignInLink.objects.filter(user=user).delete()
    live.publish(user.pk, live.Hint("session"))


def confirm_password(user: User, password: str) -> None:
    """Ask someone who is signed in again, before a step that a borrowed browser must not take."""
    allowance = throttle.AttemptLimit(f"password {user.pk} {user.get_session_auth_hash()}", 10)
    throttle.spend(allowance)
    if not user.check_password(password):
        raise InvalidError("That is not your password.")
    throttle.refund(allowance)


def sign_out_everywhere(user: User) -> None:
    User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
    live.publish(user.pk, live.Hint("session"))


def admins_with_passwords() -> QuerySet[User]:
    admins = User.objects.filter(is_superuser=True, is_active=True)
    return admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
