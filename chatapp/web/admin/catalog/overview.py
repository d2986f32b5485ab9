"""What the panel says of each model."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from chatapp.catalog import hosting
from chatapp.catalog.models import Entry
from chatapp.llm import engine
from chatapp.monitoring import figures
from chatapp.monitoring.models import Failure
from chatapp.policies.models import Policy
from inference.client import EngineError
from inference.protocol import HostedStatus, HostStatus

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

    @property
    def state(self) -> str:
        if self.status is None:
            return ""
        if self.status.state == "downloading" and self.status.downloaded:
            return f"Downloading, {self.status.downloaded:.0%}"
        return _WORDS[self.status.state]

    @property
    def memory(self) -> str:
        size = self.status.memory_bytes if self.status else None
        return gigabytes(size) if size else ""


@dataclass(frozen=True)
class Overview:
    rows: list[Row]
    memory: str  # how much of the budget is in use, or why the host cannot say


def read() -> Overview:
    own, host, problem = engine.run(lambda _: _ask_engine())
    policies, rows = list(Policy.objects.order_by("name")), []
    Entry.built_in()
    for entry in Entry.objects.select_related("fallback", "easy").order_by("kind", "name"):
        external = entry.kind == Entry.Kind.EXTERNAL
        status = own
        if entry.kind == Entry.Kind.HOSTED:
            unknown = HostedStatus(state="failed", detail=problem)
            status = host.models.get(str(entry.pk), unknown) if host else unknown
        allowing = [
            each.name for each in policies if each.allows_model(str(entry), external=external)
        ]
        failed = figures.failures(timezone.now() - timedelta(days=1), str(entry)).order_by("at")
        rows.append(
            Row(entry, None if external else status, allowing, failed.count(), failed.last())
        )
    if host is None:
        return Overview(rows, problem)
    used, budget = gigabytes(host.memory_in_use), gigabytes(host.memory_bytes)
    return Overview(rows, f"Added models hold {used} of their budget of {budget}.")


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


async def _ask_engine() -> tuple[HostedStatus, HostStatus | None, str]:
    try:
        await hosting.note_built_in()
        own = HostedStatus(state="ready")
    except EngineError as error:
        own = HostedStatus(state="loading", detail=str(error))
    try:
        return own, await hosting.declare(), ""
    except EngineError as error:
        return own, None, str(error)
