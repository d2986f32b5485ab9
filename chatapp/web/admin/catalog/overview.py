"""What the panel says of each model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from chatapp.catalog import cards, hosting, judges
from chatapp.catalog.models import Entry
from chatapp.judge import trials
from chatapp.llm import engine
from chatapp.monitoring import figures
from chatapp.monitoring.models import Failure
from chatapp.policies.models import Policy
from inference.client import EngineError
from inference.protocol import HostedStatus, HostStatus, Offer, Offers

_WORDS = {
    "unloaded": "Loads on demand",
    "downloading": "Fetching",
    "waiting": "Waiting for memory",
    "loading": "Loading",
    "ready": "Loaded",
    "failed": "Failed",
}


@dataclass(frozen=True)
class Row:
    entry: Entry
    status: HostedStatus | None  # None for an external model, which is not ours to load
    policies: list[str]  # that allow it
    failures: int  # in the last day
    last_failure: Failure | None
    judging: Sequence[str]  # how it did on each question, if it is someone's judge

    @property
    def state(self) -> str:
        if self.status is None:
            return ""
        if self.status.state == "downloading" and self.status.downloaded:
            return f"Downloading, {self.status.downloaded:.0%}"
        if self.status.state == "loading" and self.status.packed is not None:
            return f"Packing, {self.status.packed:.0%}"
        return _WORDS[self.status.state]

    @property
    def progress(self) -> float | None:
        if self.status is None or self.status.state not in ("downloading", "loading"):
            return None
        return self.status.downloaded if self.status.state == "downloading" else self.status.packed

    @property
    def memory(self) -> str:
        size = self.status.memory_bytes if self.status else None
        return gigabytes(size) if size else ""


@dataclass(frozen=True)
class CatalogRow:
    offer: Offer
    is_installed: bool
    budget: int

    @property
    def obstacle(self) -> str | None:
        if self.offer.obstacle or self.offer.memory_bytes <= self.budget:
            return self.offer.obstacle
        return f"It needs a memory budget of more than the present {gigabytes(self.budget)}."

    @property
    def memory(self) -> str:
        return gigabytes(self.offer.memory_bytes)

    @property
    def download(self) -> str:
        size = self.offer.download_bytes
        return f"{gigabytes(size)} to download" if size else "Downloaded"


@dataclass(frozen=True)
class Overview:
    rows: list[Row]
    memory: str  # how much of the budget is in use, or why the host cannot say
    machine: str = ""
    catalog: Sequence[CatalogRow] = ()


def read() -> Overview:
    own, host, offers, problem = engine.run(lambda _: _ask_engine())
    policies, rows = list(Policy.objects.order_by("name")), []
    Entry.built_in()
    entries = list(Entry.objects.select_related("fallback", "easy").order_by("kind", "name"))
    names, judging = list(map(str, entries)), _judging()
    for entry in entries:
        external = entry.kind == Entry.Kind.EXTERNAL
        status = own
        if entry.kind == Entry.Kind.HOSTED:
            unknown = HostedStatus(state="failed", detail=problem)
            status = host.models.get(str(entry.pk), unknown) if host else unknown
        allowing = [
            each.name
            for each in policies
            if each.allows_model(
                str(entry), external=external, among=names, replaces=entry.traits.replaces
            )
        ]
        failed = figures.failures(timezone.now() - timedelta(days=1), str(entry)).order_by("at")
        failures, judged = (failed.count(), failed.last()), judging.get(str(entry), ())
        rows.append(Row(entry, None if external else status, allowing, *failures, judged))
    if host is None:
        return Overview(rows, problem)
    used, budget = gigabytes(host.memory_in_use), gigabytes(host.memory_bytes)
    memory = f"Added models hold {used} of their budget of {budget}."
    if offers is None:
        return Overview(rows, f"{memory} The catalog cannot be shown. {problem}")
    installed = {entry.source for entry in entries if entry.kind != Entry.Kind.EXTERNAL}
    catalog = [
        CatalogRow(each, each.name in installed, host.memory_bytes) for each in offers.models
    ]
    return Overview(rows, memory, offers.machine, catalog)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


def _judging() -> dict[str, list[str]]:
    try:
        catalog = engine.run(lambda _: cards.read())
    except EngineError:
        return {}
    return {model.id: trials.standing(model, judges.unused()) for model in judges.in_use(catalog)}


async def _ask_engine() -> tuple[HostedStatus, HostStatus | None, Offers | None, str]:
    try:
        await hosting.note_built_in()
        await cards.read()  # which adds the quick model
        own = HostedStatus(state="ready")
    except EngineError as error:
        own = HostedStatus(state="loading", detail=str(error))
    host = None
    try:
        host = await hosting.declare()
        return own, host, await engine.host().offers(), ""
    except EngineError as error:
        return own, host, None, str(error)
