"""Where a person stands: whether they have joined, their rights, and how those have changed."""

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from chatapp.accounts import totp
from chatapp.accounts.differences import difference
from chatapp.accounts.models import ApiKey, SignInLink, User

NEVER_JOINED = "Never joined"

Standing = dict[str, object]


def with_status(users: QuerySet[User]) -> QuerySet[User]:
    has_joined = Q(last_login__isnull=False) | ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    links = SignInLink.objects.filter(user=OuterRef("pk"), expires_at__gt=timezone.now())
    keys = ApiKey.objects.filter(user=OuterRef("pk"), revoked_at=None)
    return users.annotate(
        status=Case(
            When(is_active=False, then=Value("Suspended")),
            When(has_joined, then=Value("Active")),
            When(Exists(links), then=Value("Invited")),
            When(Exists(keys), then=Value("Active")),  # a program's account
            default=Value(NEVER_JOINED),
        )
    )


def status(user: User) -> str:
    return str(vars(with_status(User.objects.all()).get(pk=user.pk))["status"])


def of(user: User | None) -> Standing:
    """To pass to `changes` later. None is someone who has no account yet."""
    if user is None:
        return {}
    return {
        "Account": "active" if user.is_active else "suspended",
        "Role": user.role.value,
        "Groups": list(user.groups.order_by("name").values_list("name", flat=True)),
        "Email address": user.email,
        "Two-step": totp.is_enabled(user),
    }


def changes(before: Standing, user: User) -> str:
    """For the audit log."""
    found = (difference(label, before.get(label), now) for label, now in of(user).items())
    return "; ".join(filter(None, found))
