"""GET /metrics. It is read from the database, so every web process gives the same answer."""

import hmac
import secrets
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from chatapp.accounts import keys
from chatapp.monitoring import engines, figures, upkeep
from chatapp.monitoring.figures import Totals
from chatapp.monitoring.models import Alert, Check, Watch
from chatapp.web.api import failures
from chatapp.web.api.auth import bearer_key, session_user

_WINDOWS = {"5m": timedelta(minutes=5), "24h": timedelta(hours=24)}
_HELP = {
    "replies": "Replies that ended in the window.",
    "failed_replies": "Those of them that failed.",
    "model_failures": "Times that a model did not answer, with any fallback that took over.",
    "first_token_seconds": "Time from a message's arrival to its reply's first token.",
    "tokens_per_second": "A reply's speed. Quantile 0.99 is the slow end.",
    "context_use_ratio": "The share of the context that a reply filled.",
    "prompt_cache_hit_ratio": "The share of prompt tokens that came from the KV cache.",
    "answer_cache_hit_ratio": "The share of replies that came from the answer cache.",
    "blocks": "Messages and replies that a policy blocked in the window.",
    "feedback": "Ratings given in the window.",
    "user_requests": "A person's requests in the window.",
    "user_tokens": "A person's tokens in the window.",
    "engine_running": "Requests that the engine is working on.",
    "engine_queued": "Requests that wait for the engine.",
    "engine_kv_use_ratio": "The share of the KV cache in use.",
    "engine_preemptions_total": "Requests that were set back for want of KV blocks.",
    "engine_computed_tokens_total": "Tokens that the engine has computed.",
    "engine_drafted_tokens_total": "Tokens that were guessed ahead.",
    "engine_accepted_tokens_total": "Those guesses that were right.",
    "engine_rank_step_seconds": "What a rank has lately computed for in a step, without waits.",
    "engine_rank_busy_seconds_total": "All the time that a rank has computed for.",
    "quality_score_ratio": "The share of the quality watch's questions that were answered rightly.",
    "open_alerts": "Alerts that have not ended.",
    "failed_jobs": "Jobs that have failed for good.",
    "disk_use_ratio": "The share in use of the data folder's disk.",
}

Measurement = tuple[str, dict[str, str], float | None]


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not _may_read(request):
        message = "Send the metrics token, or an admin's API key, as `Authorization: Bearer KEY`."
        return failures.response(401, "unauthenticated", message)
    registry = CollectorRegistry()
    registry.register(_Collector())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def new_token() -> str:
    """It opens /metrics and nothing else, and replaces the last one."""
    token = f"hearth-metrics-{secrets.token_urlsafe(32)}"
    Watch.change(metrics_digest=keys.digest(token))
    return token


def _may_read(request: HttpRequest) -> bool:
    key = bearer_key(request.headers.get("Authorization", ""))
    if key and hmac.compare_digest(keys.digest(key), Watch.current().metrics_digest):
        return True
    user = keys.holder(key) if key else session_user(request)
    return user is not None and user.is_superuser


class _Collector(Collector):
    def collect(self) -> Iterator[Metric]:
        families = {}
        for name, meaning in _HELP.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            families[name] = Metric(f"hearth_{name}".removesuffix("_total"), meaning, kind)
        windowed = (reading for window in _WINDOWS for reading in _over(window))
        for name, labels, value in (*windowed, *_now()):
            if value is not None:
                families[name].add_sample(f"hearth_{name}", labels, value)
        yield from families.values()


def _over(window: str) -> Iterator[Measurement]:
    since, span = timezone.now() - _WINDOWS[window], {"window": window}
    tallies: dict[str, Totals] = defaultdict(Totals)
    for reply in figures.replies(since):
        tallies[reply.model].add(reply)
    for model, tally in tallies.items():
        labels = span | {"model": model}
        yield "replies", labels, tally.replies
        yield "failed_replies", labels, tally.failed
        yield "prompt_cache_hit_ratio", labels, tally.prompt_hits
        yield "answer_cache_hit_ratio", labels, tally.answer_hits
        for quantile in (0.5, 0.99):
            at = labels | {"quantile": str(quantile)}
            yield "first_token_seconds", at, tally.first_token(quantile)
            yield "tokens_per_second", at, tally.speed(quantile)
            yield "context_use_ratio", at, tally.context_use(quantile)
    failed = figures.failures(since).values("model", "cause", "fallback").annotate(n=Count("pk"))
    for row in failed.values_list("model", "cause", "fallback", "n", named=True):
        labels = span | {"model": row.model, "cause": row.cause, "fallback": row.fallback}
        yield "model_failures", labels, row.n
    for category, count in figures.blocks(since).values_list("category").annotate(Count("pk")):
        yield "blocks", span | {"category": category}, count
    for rating, count in figures.ratings(since).values_list("rating").annotate(Count("pk")):
        yield "feedback", span | {"rating": rating}, count
    for person in figures.by_person(since):
        labels = span | {"user": person["name"]}
        yield "user_requests", labels, person["requests"]
        yield "user_tokens", labels | {"kind": "prompt"}, person["read"]
        yield "user_tokens", labels | {"kind": "completion"}, person["written"]


def _now() -> Iterator[Measurement]:
    for model, stats in engines.read().items():
        labels = {"model": model}
        yield "engine_running", labels, stats.running
        yield "engine_queued", labels, stats.queued
        yield "engine_kv_use_ratio", labels, stats.kv_use
        for name in ("preemptions", "computed_tokens", "drafted_tokens", "accepted_tokens"):
            yield f"engine_{name}_total", labels, getattr(stats, name)
        for rank in stats.ranks:
            at = labels | {"rank": str(rank.rank), "host": rank.host}
            yield "engine_rank_step_seconds", at, rank.step_seconds
            yield "engine_rank_busy_seconds_total", at, rank.busy_seconds
    for model, score in dict(Check.objects.order_by("at").values_list("model", "score")).items():
        yield "quality_score_ratio", {"model": model}, score / 100
    yield "open_alerts", {}, Alert.objects.filter(ended_at=None).count()
    yield "failed_jobs", {}, upkeep.failed_jobs().count()
    yield "disk_use_ratio", {}, upkeep.disk().use
