"""What a provider's claims say of a person."""

from dataclasses import dataclass

from chatapp.accounts.models import Provider
from chatapp.base.text import storable
from chatapp.sso.protocol import Claims

_GOOGLE = "https://accounts.google.com"


@dataclass(frozen=True)
class Profile:
    subject: str
    username: str
    email: str
    verified_email: str  # the same, or empty
    domain: str  # of the organisation that the account belongs to, or empty
    groups: frozenset[str] | None  # None if the provider sent no list
    has_overage: bool  # The provider says that there are groups which it has not listed.

    def __str__(self) -> str:
        address = self.email and f"{self.email} ({'' if self.verified_email else 'not '}verified)"
        return ", ".join(filter(None, [self.username[:150], address])) or self.subject


def read(provider: Provider, claims: Claims) -> Profile:
    email = _text(claims, "email")[:254]
    # Entra has a claim of its own for this.
    is_verified = claims.get("email_verified", claims.get("xms_edov")) in (True, "true")
    # A private Google account can have a work address, and outlasts the job. It lacks `hd`.
    is_private = provider.issuer == _GOOGLE and not claims.get("hd")
    groups = _groups(claims, provider.groups_claim)
    return Profile(
        subject=_text(claims, "sub")[:255],
        username=_text(claims, "preferred_username"),
        email=email,
        verified_email=email if is_verified else "",
        domain=email.partition("@")[2].lower() if is_verified and not is_private else "",
        groups=groups,
        has_overage=groups is None and _lists_elsewhere(claims, provider.groups_claim),
    )


def _groups(claims: Claims, path: str) -> frozenset[str] | None:
    """`path` is a claim's name, or names joined by dots, as in realm_access.roles."""
    found: object = claims
    for name in [path] if path in claims else path.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    if isinstance(found, str):
        return frozenset([found])
    return frozenset(map(str, found)) if isinstance(found, list | dict) else None


def _lists_elsewhere(claims: Claims, path: str) -> bool:
    """Entra's two marks. Without one, a missing claim is how many providers say "no groups"."""
    elsewhere = claims.get("_claim_names")
    names = {"groups", path, path.partition(".")[0]}
    is_distributed = isinstance(elsewhere, dict) and not names.isdisjoint(elsewhere)
    return is_distributed or claims.get("hasgroups") in (True, "true")


def _text(claims: Claims, name: str) -> str:
    value = claims.get(name)
    return storable(value).strip() if isinstance(value, str) else ""
