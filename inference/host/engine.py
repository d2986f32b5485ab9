"""One hosted model's life: fetched, given memory, served, and let go."""

import asyncio
import json
import logging
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx

from inference.host import processes
from inference.host.budget import HostBudget
from inference.options import UNDER_RESERVED, ModelError
from inference.protocol import HostedModel, HostedStatus, ModelCard

logger = logging.getLogger(__name__)

DEFAULT_CONTEXT = 8192
_GRACE_SECONDS = 3  # a turn makes several calls, and must not lose its model between them
_RETRY_SECONDS = 30
_POLL_SECONDS = 0.05
_PACKING = re.compile(r"Packing: (\d+)%\.")
_UNDER_RESERVED = re.compile(UNDER_RESERVED.format(r"(\d+)") + "$")
_SERVING = re.compile(r"The engine serves .* at (http://\S+)")


class HostedEngine:
    """Belongs to the server's event loop."""

    def __init__(self, model: HostedModel, budget: HostBudget, flags: Sequence[str]) -> None:
        self.model = model
        self.status = HostedStatus()
        self.url, self.key = "", secrets.token_urlsafe(32)
        self.last_used = time.monotonic()
        self._budget = budget
        self._flags = flags
        self._requests = 0
        self._failed_at = 0.0
        self._task: asyncio.Task[None] | None = None
        self._running = asyncio.Lock()  # a life begins once the last one's process has gone

    @property
    def is_resident(self) -> bool:
        return self.status.state in ("loading", "ready")

    @property
    def can_evict(self) -> bool:
        return self.status.state == "ready" and self._is_idle_for(_GRACE_SECONDS)

    def load(self) -> None:
        self.last_used = now = time.monotonic()
        may_retry = self.status.state == "failed" and now - self._failed_at > _RETRY_SECONDS
        if self.status.state == "unloaded" or may_retry:
            self.status.state, self.status.detail, self.status.downloaded = "downloading", "", 0
            self._task = asyncio.create_task(self._run())

    def unload(self) -> None:
        """Also ends a download, cuts replies that are under way, and forgets a failure."""
        if self._task and self.status.state != "unloaded":
            self._task.cancel()
        self.status.state, self.status.detail = "unloaded", ""

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Loads the model if need be, and keeps it. Raises ModelError if it cannot be had."""
        self._requests += 1
        try:
            self.load()
            while self.status.state != "ready":
                if self.status.state in ("failed", "unloaded"):
                    raise ModelError("The model cannot be loaded.")
                await asyncio.sleep(_POLL_SECONDS)
            yield
        finally:
            self._requests -= 1
            self.last_used = time.monotonic()

    async def _run(self) -> None:
        try:
            async with self._running:
                await self._serve_within_budget(*await self._fetch())
        except Exception as error:  # noqa: BLE001 (else it would seem to be loading for ever)
            cause = str(error).replace(self.model.token or "\0", "[token]")
            logger.warning("%s cannot be loaded. %s", self.model.source, cause)
            self.status.state, self.status.detail = "failed", cause
            self._failed_at = time.monotonic()

    async def _fetch(self) -> tuple[Path, int, int]:
        """Its folder, its context, and the memory that it will take."""
        command = ["inference.host.fetch", self.model.source, str(self._budget.memory_bytes)]
        command += [str(self.model.context or DEFAULT_CONTEXT), self.model.quantization or "int8"]
        variables = {"HF_TOKEN": self.model.token} if self.model.token else {}
        async with processes.running(command, variables, with_errors=False) as output:
            async for line in output:
                match json.loads(line):
                    case {"downloaded": share}:
                        self.status.downloaded = share
                    case {"folder": folder, "context": context, "memory_bytes": size}:
                        return Path(folder), context, size
                    case {"error": cause}:
                        raise ModelError(cause)
        raise ModelError("Its download was cut off.")

    async def _serve_within_budget(self, folder: Path, context: int, size: int) -> None:
        """Only its first load shows whether it must run through transformers, which takes more."""
        while True:
            self.status.state, self.status.memory_bytes = "waiting", size
            try:
                async with self._budget.reserving(self, size):
                    self.status.state, self.status.packed = "loading", None
                    return await self._serve(folder, context, size)
            except ModelError as error:
                if not (needs := _UNDER_RESERVED.search(str(error))):
                    raise
                logger.warning("%s: %s", self.model.source, error)
                size = int(needs[1])

    async def _serve(self, folder: Path, context: int, size: int) -> None:
        """Returns when the model has been idle for long, or its process has died."""
        command = ["inference.server", f"--model={folder}", "--port=0", "--exit-with-stdin"]
        command += [f"--context={context}", f"--kv-tokens={context}", *self._flags]
        command += ["--cpu-if-gpu-is-full", f"--reserved-bytes={size}"]
        command += [f"--quantization={self.model.quantization}"] if self.model.quantization else []
        variables = {"HEARTH_ENGINE_KEY": self.key}
        if os.environ.get("HEARTH_MODEL_IMPL") == "transformers":  # which is for the main model
            variables["HEARTH_MODEL_IMPL"] = "auto"
        async with processes.running(command, variables, with_errors=True) as output:
            self.url = await address_of(output, self._note_packing)
            card = await self._card()
            self.status.reads_images, self.status.traits = card.reads_images, card.traits
            self.status.state, self.status.context_length = "ready", context
            self.last_used = time.monotonic()
            logger.info("Loaded %s.", self.model.source)
            while not (output.at_eof() or self._is_idle_for(self._budget.idle_seconds)):
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        if line := _text(await output.readline()):
                            logger.warning("%s: %s", self.model.source, line)
            reason = "its process ended" if output.at_eof() else "it was idle"
            logger.info("Unloaded %s, as %s.", self.model.source, reason)
            self.status.state = "unloaded"

    def _note_packing(self, line: str) -> None:
        if packing := _PACKING.fullmatch(line):
            self.status.packed = int(packing[1]) / 100

    async def _card(self) -> ModelCard:
        async with httpx.AsyncClient(verify=False, trust_env=False, timeout=60) as http:  # noqa: S501 (plain HTTP)
            key = {"authorization": f"Bearer {self.key}"}
            answer = await http.get(f"{self.url}/v1/models/default", headers=key)
        return ModelCard.model_validate(answer.raise_for_status().json())

    def _is_idle_for(self, seconds: float) -> bool:
        return not self._requests and time.monotonic() - self.last_used > seconds


async def address_of(
    output: asyncio.StreamReader, report: Callable[[str], object] = lambda _: None
) -> str:
    """Where a starting engine comes to listen. One that gives up says why in its last line."""
    last = ""
    async for line in output:
        report(last := _text(line) or last)
        if serving := _SERVING.fullmatch(last):
            return serving.group(1)
    raise ModelError(f"Its process ended while it loaded. {last or 'Memory may have run out.'}")


def _text(line: bytes) -> str:
    return line.decode(errors="replace").strip()
