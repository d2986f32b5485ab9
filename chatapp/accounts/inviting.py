"""An admin's invitation or password reset, from the panel, the API or the command line."""

from django.db import transaction

from chatapp.accounts import audit, links, people, standing, throttle
from chatapp.accounts.models import User
from chatapp.base.errors import ConflictError


@transaction.atomic
def by_name(actor: audit.Actor, name: str, origin: str, *, admin: bool) -> str:
    before = standing.of(people.find(name))
    return link_for(actor, people.ensure(name, admin=admin), origin, before)


@transaction.atomic
def link_for(actor: audit.Actor, user: User, origin: str, before: standing.Standing) -> str:
    """`before` is how they stood before the caller made or changed the account."""
    if not user.is_active:
        raise ConflictError(f"{user} is suspended, so a link would not work. Reinstate them first.")
    throttle.lift(user)
    audit.record(actor, "user.link", user, standing.changes(before, user) or f"Role: {user.role}")
    return links.create(user, origin)
