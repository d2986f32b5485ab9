from datetime import timedelta

from django.utils import timezone

from chatapp.base.jobs.registry import job
from chatapp.monitoring import alerts, failures, quality, upkeep
from chatapp.monitoring.models import Alert, Check, Watch
from inference.client import EngineError


@job("monitoring.look", every=timedelta(minutes=1))
def look() -> None:
    upkeep.check_disk()
    upkeep.check_jobs()
    failures.end_alerts()
    upkeep.sample_engines()
    upkeep.forget_the_old()


@job("monitoring.quality", max_tries=2, every=timedelta(hours=1))
def check_quality(at_once: bool = False) -> None:
    """Checks the models whose turn it is, one after another so that none slows the next."""
    hours = Watch.current().hours
    if not (hours or at_once):
        return
    try:
        models = quality.watched()
    except EngineError as error:
        alerts.report("engine", f"The engine does not answer. {error}")
        return
    alerts.report("engine", None)
    fresh = Check.objects.filter(at__gt=timezone.now() - timedelta(hours=hours))
    for model in models:
        if at_once or not fresh.filter(model=model.id).exists():
            quality.check(model)
    # Nothing else would end the alert of a model that is no longer watched.
    of_models = Alert.objects.filter(ended_at=None, key__regex=f"^({'|'.join(quality.CAUSES)}):")
    current = [f"{cause}:{model.id}" for cause in quality.CAUSES for model in models]
    of_models.exclude(key__in=current).update(ended_at=timezone.now())
