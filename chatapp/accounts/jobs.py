from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db.models import Q
from django.utils import timezone

from chatapp.accounts import links, smtp
from chatapp.accounts.models import (
    Attempts,
    AuditEvent,
    JoinRequest,
    MailServer,
    Receipt,
    SignInLink,
    User,
)
from chatapp.accounts.sealing import unseal
from chatapp.base.jobs.registry import job


@job("accounts.sweep")
def sweep() -> None:
    """Delete sessions, links, counts of tries, join requests and receipts that have expired."""
    call_command("clearsessions")
    SignInLink.objects.filter(expires_at__lte=timezone.now()).delete()
    Attempts.objects.filter(until__lte=timezone.now() - timedelta(days=1)).delete()
    JoinRequest.objects.filter(at__lte=timezone.now() - links.LIFETIME).delete()
    session = timedelta(seconds=settings.SESSION_COOKIE_AGE)
    Receipt.objects.filter(at__lte=timezone.now() - session).delete()


@job("accounts.send_mail", max_tries=8)
def send_mail(to: str, subject: str, body: str) -> None:
    if server := MailServer.objects.first():
        smtp.deliver(server, to, subject, unseal(body))


@job("accounts.send_reset")
def send_reset(name: str) -> None:
    """Looked up here, so that neither the answer nor its timing tells who has an account."""
    if (server := MailServer.objects.first()) is None:
        return
    name = unseal(name)
    named = User.objects.filter(Q(username__iexact=name) | Q(email__iexact=name), is_active=True)
    for user in named.exclude(email=""):
        if user.has_usable_password():
            url = links.create(user, server.origin, lifetime=timedelta(hours=1))
            body = (
                f"Someone asked for a new password for {user}. Set one here within an hour:\n\n"
                f"{url}\n\nIf it was not you, do nothing: your password stays as it is.\n"
            )
            smtp.deliver(server, user.email, "Set a new Hearth password", body)


@job("panel.write_event", max_tries=20)
def write_event(event_id: str, actor_id: int | None, **fields: str) -> None:
    actor = User.objects.filter(pk=actor_id).first() if actor_id else None
    AuditEvent.objects.get_or_create(id=event_id, defaults={"actor": actor, **fields})
