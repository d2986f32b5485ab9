import logging
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import ApiKey, User
from chatapp.base.jobs.registry import job
from chatapp.plans.models import Slot, UsageEvent

logger = logging.getLogger(__name__)

EVENTS_KEPT = timedelta(days=400)
_SLOTS_KEPT = timedelta(days=1)  # a lapsed slot still tells a resumed reply whose key it is


@job("plans.record_usage")
@transaction.atomic
def record_usage(user_id: int, key_id: int | None, **figures: Any) -> None:
    user = User.objects.filter(pk=user_id).first()
    key = ApiKey.objects.filter(pk=key_id).first() if key_id else None
    event = UsageEvent(user=user, key=key, **figures)
    UsageEvent.objects.bulk_create([event], ignore_conflicts=True)
    logger.info("A request ended.", extra={"user_id": user_id, **figures})


@job("plans.prune", every=timedelta(hours=6))
def prune() -> None:
    UsageEvent.objects.filter(at__lt=timezone.now() - EVENTS_KEPT).delete()
    Slot.objects.filter(held_until__lt=timezone.now() - _SLOTS_KEPT).delete()
