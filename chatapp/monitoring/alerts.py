"""Telling the admins. A cause is announced once, and again only after it has ended."""

import logging
from urllib.parse import urlsplit

import httpx
from django.db import transaction
from django.utils import timezone

from chatapp.accounts import mail
from chatapp.accounts.sealing import unseal
from chatapp.base.errors import UnavailableError
from chatapp.base.jobs.registry import enqueue, job
from chatapp.monitoring.models import Alert, Watch

logger = logging.getLogger(__name__)

_WEBHOOK_SECONDS = 10
_LOOPBACK = ("127.0.0.1", "::1", "localhost")  # which a proxy cannot reach


@transaction.atomic
def report(key: str, text: str | None) -> None:
    """Say how a cause stands: `text` raises or updates its alert, and None ends it.

    The text leaves Hearth, so it must hold nothing from a chat.
    """
    if text is None:
        Alert.objects.filter(key=key, ended_at=None).update(ended_at=timezone.now())
    elif Alert.objects.update_or_create(key=key, ended_at=None, defaults={"text": text})[1]:
        logger.warning("Alert: %s", text, extra={"alert": key})
        watch = Watch.current()
        if watch.by_mail:
            mail.to_admins(f"Hearth alert: {key}", f"{text}\n\nSee Alerts in the admin panel.\n")
        if watch.sealed_webhook:
            enqueue(call_webhook, {"key": key, "text": text})


@job("monitoring.webhook")
def call_webhook(key: str, text: str) -> None:
    if not (url := unseal(Watch.current().sealed_webhook)):
        return
    body = {"text": f"Hearth: {text}", "alert": key}
    by_proxy = urlsplit(url).hostname not in _LOOPBACK
    # The address is a secret, and httpx's own errors would repeat it.
    try:
        with httpx.stream(
            "POST", url, json=body, timeout=_WEBHOOK_SECONDS, trust_env=by_proxy
        ) as answer:
            if not answer.is_success:
                raise UnavailableError(f"The webhook answered with status {answer.status_code}.")
    except httpx.HTTPError as error:
        raise UnavailableError(f"The webhook cannot be reached: {type(error).__name__}.") from None
