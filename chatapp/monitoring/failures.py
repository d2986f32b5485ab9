"""Counting and alerting a model's failures, also those that a fallback hides from people."""

from datetime import timedelta
from uuid import UUID, uuid5

from django.utils import timezone

from chatapp.base import races
from chatapp.base.database import with_retry
from chatapp.catalog.models import Entry
from chatapp.monitoring import alerts
from chatapp.monitoring.models import Alert, Failure
from chatapp.plans.models import Outcome, UsageEvent
from inference.client import BadRequestError, EngineError, NotReadyError, OverloadedError

_PREFIX = "failing:"
_QUIET = timedelta(minutes=5)  # or a server that comes and goes would alert each time
_FORGOTTEN = timedelta(days=1)  # as for a model that nobody asks any more


async def note(request_id: UUID, model: str, error: EngineError, fallback: str = "") -> None:
    """Counted once for a request and a model. An empty `model` is the engine's own."""
    # Telling a caller to come back, during a start or a rush, is the engine working as it should.
    is_routine = type(error) in (NotReadyError, OverloadedError) and not fallback
    if not (is_routine or isinstance(error, BadRequestError)):
        await with_retry(_record, request_id, model, error.summary, fallback)


@races.retried
def _record(request_id: UUID, model: str, cause: str, fallback: str) -> None:
    own = Entry.objects.filter(kind=Entry.Kind.BUILT_IN).values_list("source", flat=True)
    model = model or own.first() or ""
    failure = Failure(uuid5(request_id, model), model=model, cause=cause, fallback=fallback)
    Failure.objects.bulk_create([failure], ignore_conflicts=True)
    result = f"{fallback} is answering in its place." if fallback else "Its replies are failing."
    server = f"The server of {model}" if model else "The engine"
    alerts.report(_PREFIX + model, f"{server} {cause}. {result}")


def end_alerts() -> None:
    """Of the models that have answered since they last failed."""
    now = timezone.now()
    for alert in Alert.objects.filter(key__startswith=_PREFIX, ended_at=None):
        model = alert.key.removeprefix(_PREFIX)
        times = Failure.objects.filter(model=model).order_by("-at").values_list("at", flat=True)
        last = times.first() or alert.raised_at
        since = UsageEvent.objects.filter(at__gt=last, outcome=Outcome.COMPLETE, from_cache=False)
        has_answered = (since.filter(model=model) if model else since).exists()
        if now - last > (_QUIET if has_answered else _FORGOTTEN):
            alerts.report(alert.key, None)
