"""The dashboard's charts: a period cut into equal steps, and a value for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from chatapp.monitoring import figures
from chatapp.monitoring.figures import Totals
from chatapp.monitoring.models import Sample

Values = list[float | None]
Unit = Literal["", "s", "tokens/s", "%"]


@dataclass(frozen=True)
class Period:
    label: str
    step: timedelta
    steps: int

    def start(self, now: datetime) -> datetime:
        """The last step is the one under way."""
        into_step = (now - datetime.fromtimestamp(0, UTC)) % self.step
        return now - into_step - (self.steps - 1) * self.step


PERIODS = {
    "hour": Period("Hour", timedelta(minutes=2), 30),
    "day": Period("Day", timedelta(hours=1), 24),
    "week": Period("Week", timedelta(hours=6), 28),
    "month": Period("30 days", timedelta(days=1), 30),
}


@dataclass(frozen=True)
class Chart:
    title: str
    headline: str  # the whole period in a few words
    series: dict[str, Values]
    unit: Unit = ""
    bars: bool = False


class Timeline:
    def __init__(self, period: Period, now: datetime, model: str = "") -> None:
        self.start, self._period, self._model = period.start(now), period, model
        self.times = [self.start + index * period.step for index in range(period.steps)]
        self._whole, self._steps = Totals(), [Totals() for _ in self.times]
        for reply in figures.replies(self.start, model):
            self._whole.add(reply)
            self._steps[self._index(reply.at)].add(reply)

    def charts(self) -> list[Chart]:
        return [
            self._replies(),
            self._failures(),
            self._spread("Time to first token", Totals.first_token, "s"),
            self._spread("Speed", Totals.speed, "tokens/s"),
            *self._engine(),
            self._caches(),
            self._spread("Context use", Totals.context_use, "%"),
            self._blocks(),
            self._feedback(),
        ]

    def _replies(self) -> Chart:
        series: dict[str, Values] = {
            "Ended": [step.replies - step.failed for step in self._steps],
            "Failed": [step.failed for step in self._steps],
        }
        headline = f"{self._whole.replies:,}, of which {self._whole.failed:,} failed"
        return Chart("Replies", headline, series, bars=True)

    def _failures(self) -> Chart:
        rows = figures.failures(self.start, self._model).values_list("at", "fallback")
        kinds = ((at, "covered" if fallback else "bare") for at, fallback in rows.iterator())
        series, totals = self._counted(kinds, {"covered": "To a fallback", "bare": "No fallback"})
        headline = f"{totals.total():,}, of which {totals['covered']:,} went to a fallback"
        return Chart("Model failures", headline, series, bars=True)

    def _spread(
        self, title: str, measure: Callable[[Totals, float], float | None], unit: Unit
    ) -> Chart:
        quantiles = {"p50": 0.5, "p99": 0.99}
        series = {name: [measure(step, q) for step in self._steps] for name, q in quantiles.items()}
        parts = (f"{name} {_shown(measure(self._whole, q), unit)}" for name, q in quantiles.items())
        return Chart(title, " · ".join(parts), series, unit)

    def _caches(self) -> Chart:
        series = {
            "Prompt tokens": [step.prompt_hits for step in self._steps],
            "Answers": [step.answer_hits for step in self._steps],
        }
        prompts, answers = self._whole.prompt_hits, self._whole.answer_hits
        headline = f"prompts {_shown(prompts, '%')} · answers {_shown(answers, '%')}"
        return Chart("Cache hits", headline, series, "%")

    def _engine(self) -> list[Chart]:
        samples = Sample.objects.filter(at__gte=self.start)
        samples = samples.filter(model=self._model) if self._model else samples
        peaks: dict[str, Values] = defaultdict(lambda: [None] * len(self.times))
        for at, *values in samples.values_list("at", "running", "queued", "kv_use").iterator():
            index = self._index(at)
            for name, value in zip(("Running", "Waiting", "In use"), values, strict=True):
                peaks[name][index] = max(peaks[name][index] or 0, value)

        def highest(name: str, unit: Unit) -> str:
            return _shown(max((v for v in peaks[name] if v is not None), default=None), unit)

        queue = {name: peaks[name] for name in ("Running", "Waiting")}
        return [
            Chart("Queue", f"most waiting {highest('Waiting', '')}", queue),
            Chart("KV cache use", f"peak {highest('In use', '%')}", {"Peak": peaks["In use"]}, "%"),
        ]

    def _blocks(self) -> Chart:
        cases = figures.blocks(self.start).values_list("created_at", "kind")
        series, totals = self._counted(cases, {"message": "Messages", "reply": "Replies"})
        return Chart("Blocks", f"{totals.total():,}, on all models", series, bars=True)

    def _feedback(self) -> Chart:
        rated = figures.ratings(self.start, self._model).values_list("at", "rating")
        series, totals = self._counted(rated, {"up": "Up", "down": "Down"})
        return Chart(
            "Feedback", f"{totals['up']:,} up · {totals['down']:,} down", series, bars=True
        )

    def _counted(
        self, rows: Iterable[tuple[datetime, str]], labels: dict[str, str]
    ) -> tuple[dict[str, Values], Counter[str]]:
        placed = [(self._index(at), kind) for at, kind in rows]
        counts, steps = Counter(placed), range(len(self.times))
        series: dict[str, Values] = {
            label: [counts[index, kind] for index in steps] for kind, label in labels.items()
        }
        return series, Counter(kind for _, kind in placed)

    def _index(self, at: datetime) -> int:
        return min((at - self.start) // self._period.step, self._period.steps - 1)


def _shown(value: float | None, unit: Unit) -> str:
    if value is None:
        return "–"
    if unit == "%":
        return f"{value:.0%}"
    return f"{value:.2f} s" if unit == "s" else f"{value:,.0f} {unit}".rstrip()
