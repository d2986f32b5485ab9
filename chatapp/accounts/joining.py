"""Joining a person's account at a provider to the one that they have here."""

import time

from django.db import transaction
from django.http import HttpRequest

from chatapp.accounts import audit
from chatapp.accounts.models import JoinRequest, Provider, User

OFFER = "join_offer"
_OFFER_SECONDS = 600
_KEPT = 200  # for each provider, since strangers can make them


@transaction.atomic
def join(actor: audit.Actor, user: User, provider: Provider, subject: str, how: str) -> None:
    provider.identities.get_or_create(subject=subject, defaults={"user": user})
    provider.join_requests.filter(subject=subject).delete()
    audit.record(actor, "user.join", user, f"To {provider} (subject {subject}), {how}")


def ask_admin(
    provider: Provider, subject: str, description: str, likely: User | None
) -> JoinRequest:
    fields = {"description": description, "user": likely}
    asked, _ = provider.join_requests.update_or_create(subject=subject, defaults=fields)
    oldest = provider.join_requests.order_by("-at").values_list("pk", flat=True)[_KEPT:]
    provider.join_requests.filter(pk__in=list(oldest)).delete()
    return asked


def offer(request: HttpRequest, asked: JoinRequest) -> None:
    """Grant the request if this browser now signs in to the account that it names."""
    request.session[OFFER] = [asked.pk, time.time()]


def take_offer(request: HttpRequest, user: User) -> None:
    pk, since = request.session.pop(OFFER, None) or (0, 0)
    if time.time() - since < _OFFER_SECONDS:
        for asked in JoinRequest.objects.filter(pk=pk, user=user):
            join("single sign-on", user, asked.provider, asked.subject, "by signing in to both")
