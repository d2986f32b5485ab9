"""From a provider's claims to one of our people, with their groups and role."""

import re

from django.db.models import Q

from chatapp.accounts import audit, joining, people, standing
from chatapp.accounts.models import JoinRequest, Provider, Role, User
from chatapp.accounts.sign_in import SUSPENDED
from chatapp.base import races
from chatapp.base.errors import ForbiddenError
from chatapp.sso import notices, profiles
from chatapp.sso.profiles import Profile
from chatapp.sso.protocol import Claims


class PasswordNeededError(ForbiddenError):
    """The person can join the two accounts themselves, by signing in to ours."""

    def __init__(self, join_request: JoinRequest) -> None:
        super().__init__(
            "An account here already has your address. Sign in with its name and password now, "
            f"and it will be joined to your {join_request.provider} account. If you cannot, ask "
            "an admin to join them."
        )
        self.join_request = join_request


def person_for(provider: Provider, claims: Claims) -> User:
    outcome = _decide(provider, profiles.read(provider, claims))
    if isinstance(outcome, ForbiddenError):
        raise outcome
    return outcome


@races.retried
def _decide(provider: Provider, profile: Profile) -> User | ForbiddenError:
    """A refusal leaves the transaction as a value, so that what it tells the admin is kept."""
    try:
        _check_group(provider, profile)
        identity = provider.identities.filter(subject=profile.subject).first()
        user = identity.user if identity else _first_sign_in(provider, profile)
        _check_active(user)
    except ForbiddenError as refusal:
        return refusal
    before = standing.of(user)
    if profile.verified_email and profile.verified_email != user.verified_email:
        user.email = user.verified_email = profile.verified_email
        user.save(update_fields=["email", "verified_email"])
    _apply_mappings(provider, user, profile)
    if changes := standing.changes(before, user):
        audit.record("single sign-on", "user.change", user, f"{changes}; from {provider}")
    return user


def _check_group(provider: Provider, profile: Profile) -> None:
    if not provider.required_group:
        return
    if profile.has_overage:  # They may have been taken out of it since they last came.
        notices.overage(provider)
        raise ForbiddenError(
            f"{provider} did not say which groups you are in, and Hearth needs one. "
            "The admins have been told."
        )
    if provider.required_group not in (profile.groups or ()):
        raise ForbiddenError(f"Your {provider} account is in no group that may use Hearth.")


def _check_active(*users: User) -> None:
    if not all(user.is_active for user in users):
        raise ForbiddenError(SUSPENDED)


def _first_sign_in(provider: Provider, profile: Profile) -> User:
    """Whoever may have an account already is joined to it or refused, and never gets another."""
    wanted = profile.username or profile.verified_email or profile.subject
    name = re.sub(r"[^\w.@+-]+", "-", wanted)[:150]
    named, vouched = people.find(name), _vouched_for(profile.verified_email)
    alike = vouched or _with_address(profile)
    _check_active(*alike)
    if named and not alike:
        alike = [named]
    is_welcome = provider.has_audience and (
        not provider.domains or profile.domain in provider.domains.split()
    )
    only = alike[0] if len(alike) == 1 else None

    if only and only.is_active and not only.identities.filter(provider=provider).exists():
        # A withdrawn invitation opens no door that is shut to a stranger.
        is_expected = standing.status(only) != standing.NEVER_JOINED or (
            is_welcome and provider.creates_accounts
        )
        if vouched and is_expected and not only.is_staff:
            joining.join("single sign-on", only, provider, profile.subject, "by verified address")
            return only
        # At many providers people choose their own names, so a name alone proves nothing.
        is_named = provider.joins_by_name and only == named and name == wanted
        if is_named and is_welcome and not only.is_superuser:
            joining.join("single sign-on", only, provider, profile.subject, "by name")
            return only

    if not alike and is_welcome and provider.creates_accounts:
        user = people.ensure(name)
        provider.identities.create(subject=profile.subject, user=user)
        provider.join_requests.filter(subject=profile.subject).delete()
        audit.record("single sign-on", "user.add", user, f"from {provider}")
        return user
    raise _turn_away(provider, profile, alike)


def _turn_away(provider: Provider, profile: Profile, alike: list[User]) -> ForbiddenError:
    likely = alike[0] if alike else None
    asked = joining.ask_admin(provider, profile.subject, str(profile), likely)
    if likely is None:
        if provider.creates_accounts and not provider.has_audience:
            notices.no_audience(provider)
        return ForbiddenError(
            f"You have no account here, and your {provider} account does not give you one. "
            "Ask an admin for an invitation."
        )
    addresses = {likely.email.lower(), likely.verified_email.lower(), likely.username.lower()}
    if profile.verified_email.lower() in addresses - {""} and likely.has_usable_password():
        return PasswordNeededError(asked)
    return ForbiddenError(
        f"Your name or address belongs to an account here that is not joined to your {provider} "
        "account. Sign in with its password, or ask an admin to join them."
    )


def _vouched_for(address: str) -> list[User]:
    found = User.objects.filter(verified_email__iexact=address).exclude(verified_email="")
    # PostgreSQL compares capitals, and so takes a dotless i for an i.
    return [user for user in found if user.verified_email.lower() == address.lower()]


def _with_address(profile: Profile) -> list[User]:
    """On someone's mere word, which is enough to refuse. Entra gives an address as the name."""
    same = Q(pk=None)
    for address in (profile.email, profile.username):
        if "@" in address:
            for field in ("email", "verified_email", "username"):
                same |= Q(**{f"{field}__iexact": address})
    return list(User.objects.filter(same).order_by("pk"))


def _apply_mappings(provider: Provider, user: User, profile: Profile) -> None:
    """The provider decides only the groups and roles that its mappings name."""
    if not (mappings := list(provider.mappings.all())):
        return
    if profile.has_overage:
        notices.overage(provider)
        detail = f"{provider} sent no list of groups, so their groups and role ({user.role}) stay"
        audit.record("single sign-on", "user.groups_missing", user, detail)
        return
    before = standing.of(user)
    matched = [mapping for mapping in mappings if mapping.claim in (profile.groups or ())]
    granted = {mapping.group_id for mapping in matched if mapping.group_id}
    user.groups.remove(*{mapping.group_id for mapping in mappings if mapping.group_id} - granted)
    user.groups.add(*granted)

    decided = {mapping.role for mapping in mappings}
    held = [Role.MEMBER if user.role in decided else user.role]
    held += [Role(mapping.role) for mapping in matched if mapping.role]
    user.role = max(held, key=list(Role).index)
    user.save(update_fields=["is_staff", "is_superuser"])
    if profile.groups is None and standing.changes(before, user):
        notices.groups_missing(provider)  # in case it is the provider's set-up that has changed
