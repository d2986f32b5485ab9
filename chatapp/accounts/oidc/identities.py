"""From a provider's claims to one of our people, with their groups and role."""

import re

from django.db import transaction

from chatapp.accounts import people
from chatapp.accounts.models import Identity, Provider, Role, User
from chatapp.accounts.oidc.protocol import Claims
from chatapp.errors import ForbiddenError
from chatapp.panel import audit
from chatapp.text import storable


@transaction.atomic
def person_for(provider: Provider, claims: Claims) -> User:
    theirs = _groups_in(claims, provider.groups_claim)
    if provider.required_group and provider.required_group not in theirs:
        raise ForbiddenError(f"Your {provider} account is in no group that may use Hearth.")
    subject = _text(claims, "sub")[:255]
    identity = Identity.objects.filter(provider=provider, subject=subject).first()
    if identity is None:
        identity = provider.identities.create(subject=subject, user=_newcomer(provider, claims))
    user = identity.user
    if (email := _verified_email(claims)) and email != user.email:
        user.email = email
        user.save(update_fields=["email"])
    _apply_mappings(provider, user, theirs)
    return user


def _newcomer(provider: Provider, claims: Claims) -> User:
    wanted = _text(claims, "preferred_username") or _verified_email(claims) or _text(claims, "sub")
    name = re.sub(r"[^\w.@+-]+", "-", wanted)[:150]
    if (existing := people.find(name)) is None:
        if not provider.creates_accounts:
            raise ForbiddenError(f"There is no account called {name} here. Ask an admin for one.")
        user = people.ensure(name)
        audit.record("single sign-on", "user.add", user, f"from {provider}")
        return user
    # At many providers people choose their own names, so a name alone proves nothing.
    claimed = existing.identities.filter(provider=provider).exists()
    if claimed or existing.is_superuser or name != wanted or not provider.joins_by_name:
        raise ForbiddenError(
            f"The name {name} belongs to an account that is not joined to your {provider} "
            "account. Sign in with its password, or ask an admin."
        )
    audit.record("single sign-on", "user.join", existing, f"to {provider}")
    return existing


def _apply_mappings(provider: Provider, user: User, theirs: set[str]) -> None:
    """The provider decides only the groups and roles that its mappings name."""
    mappings = list(provider.mappings.all())
    matched = [mapping for mapping in mappings if mapping.claim in theirs]
    granted = {mapping.group_id for mapping in matched if mapping.group_id}
    user.groups.remove(*{mapping.group_id for mapping in mappings if mapping.group_id} - granted)
    user.groups.add(*granted)

    decided = {mapping.role for mapping in mappings}
    held = [Role.MEMBER if user.role in decided else user.role]
    held += [Role(mapping.role) for mapping in matched if mapping.role]
    role = max(held, key=list(Role).index)
    if role != user.role:
        audit.record("single sign-on", "user.change", user, f"Role: {user.role} → {role}")
        user.role = role
        user.save(update_fields=["is_staff", "is_superuser"])


def _groups_in(claims: Claims, path: str) -> set[str]:
    """`path` is a claim's name, or names joined by dots, as in realm_access.roles."""
    found: object = claims
    for name in [path] if path in claims else path.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    if isinstance(found, str):
        return {found}
    return {str(group) for group in found} if isinstance(found, list | dict) else set()


def _verified_email(claims: Claims) -> str:
    return _text(claims, "email")[:254] if claims.get("email_verified") in (True, "true") else ""


def _text(claims: Claims, name: str) -> str:
    value = claims.get(name)
    return storable(value).strip() if isinstance(value, str) else ""
