"""The engine: a thread that steps while there is work, and a bounded queue in front of it."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING

from hearth_kernels.ops import MAX_ROWS
from inference.assembly import Assembly
from inference.completion import Listener
from inference.options import EngineOptions
from inference.request import (
    IDLE_PRIORITY,
    ContextLengthError,
    Event,
    Output,
    Progress,
    QueueFullError,
    Request,
)
from inference.stats import EngineStats
from inference.vision.worker import ImageJob

if TYPE_CHECKING:
    from inference.sharding.leader import Leader

logger = logging.getLogger(__name__)

_RETRY_AFTER_SECONDS = 2


class _Ticket:
    """A request's place in the engine."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.lane = (request.priority > 0) + (request.priority >= IDLE_PRIORITY)
        self.remove: Callable[[], None] | None = None  # set once the engine's thread has it

    def cancel(self) -> None:
        if self.remove:
            self.remove()


class Engine:
    """Every method may be called from any thread."""

    def __init__(self, options: EngineOptions, ranks: "Leader | None" = None) -> None:
        self._parts = parts = Assembly(options, ranks=ranks)
        self._ranks = ranks
        self.context_length = parts.context_length
        self.vocab_size = parts.vocab_size
        self.kv_tokens = parts.kv_tokens
        self.pace = parts.pace
        self.no_images = parts.no_images
        self.notice = parts.notice
        self._stepper = parts.stepper
        self._capacity = options.max_running + options.max_queued
        self._tickets: set[_Ticket] = set()
        self._lock = threading.Lock()
        self._commands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def submit(self, requests: Sequence[Request], listener: Listener) -> Callable[..., None]:
        """Take all the requests or none. Returns `cancel(index=None)`, for one or for all.

        The listener is called on the engine's thread and must not block. Token ids are trusted.
        Requests with images must all have the same prompt.
        """
        limit = min(self.context_length, self.kv_tokens)
        for request in requests:
            if not request.prompt:
                raise ValueError("A prompt needs at least one token.")
            if request.images and self._parts.images is None:
                raise ValueError("This model reads only text.")
            if any(stop - start > MAX_ROWS for start, stop in request.together):
                raise ValueError(f"This model's images can have at most {MAX_ROWS} tokens each.")
            if (length := len(request.prompt) + request.max_tokens) > limit:
                raise ContextLengthError(
                    f"The prompt and max_tokens come to {length} tokens. The context length is "
                    f"{self.context_length}, and the KV pool holds {self.kv_tokens}."
                )
        tickets = [_Ticket(request) for request in requests]
        self._enter(tickets)
        if self._parts.images and requests and requests[0].images:
            self._parts.images.add(self._image_job(tickets, listener))
        else:
            self._commands.put(partial(self._start, tickets, requests, listener))

        def cancel(index: int | None = None) -> None:
            for ticket in tickets if index is None else [tickets[index]]:
                if self._leave(ticket):
                    self._commands.put(ticket.cancel)

        return cancel

    def stats(self) -> EngineStats:
        images = self._parts.images
        return replace(
            self._stepper.stats(),
            encoded_tiles=images.encoded_tiles if images else 0,
            ranks=self._ranks.stats() if self._ranks else (),
        )

    def close(self) -> None:
        if self._parts.images:
            self._parts.images.close()
        self._commands.put(None)
        self._thread.join()
        self._parts.cache.close()

    def _enter(self, tickets: list[_Ticket]) -> None:
        with self._lock:
            # Idle work never costs a batch its place, nor a batch someone's only question.
            lane = min((ticket.lane for ticket in tickets), default=0)
            ahead = sum(held.lane <= lane for held in self._tickets)
            if ahead + len(tickets) > self._capacity:
                raise QueueFullError(_RETRY_AFTER_SECONDS)
            self._tickets.update(tickets)

    def _leave(self, ticket: _Ticket) -> bool:
        with self._lock:
            held = ticket in self._tickets
            self._tickets.discard(ticket)
        return held

    def _image_job(self, tickets: list[_Ticket], listener: Listener) -> ImageJob:
        """Until their images are encoded, requests hold a place in the queue and nothing else."""

        def tell(event: Callable[[int], Event]) -> None:
            for index in range(len(tickets)):
                self._commands.put(partial(self._deliver, tickets, listener, event(index)))

        return ImageJob(
            [ticket.request for ticket in tickets],
            is_wanted=lambda: any(ticket in self._tickets for ticket in tickets),
            on_progress=lambda share: tell(lambda index: Progress(index, 0, 0, share)),
            on_ready=lambda ready: self._commands.put(
                partial(self._start, tickets, ready, listener)
            ),
            on_failure=lambda cause: tell(lambda index: Output(index, (), 0, "error", error=cause)),
        )

    def _deliver(self, tickets: list[_Ticket], listener: Listener, event: Event) -> None:
        if isinstance(event, Output) and event.finish_reason:
            self._leave(tickets[event.index])
        try:
            listener(event)
        except Exception:
            logger.exception("A listener failed, so its request is cancelled.")
            self._leave(tickets[event.index])
            self._commands.put(tickets[event.index].cancel)

    def _start(
        self, tickets: list[_Ticket], requests: Sequence[Request], listener: Listener
    ) -> None:
        deliver = partial(self._deliver, tickets, listener)
        for index, (ticket, request) in enumerate(zip(tickets, requests, strict=True)):
            if ticket not in self._tickets:  # cancelled meanwhile
                continue
            try:
                ticket.remove = self._stepper.add(request, index, deliver)
            except Exception as error:
                logger.exception("A request could not be started.")
                deliver(Output(index, (), 0, "error", error=f"The request is invalid: {error}"))

    def _serve(self) -> None:
        while True:
            while not self._commands.empty() or not self._stepper.busy:
                if (command := self._commands.get()) is None:
                    self._stepper.fail_all("The engine is shutting down.")
                    return
                command()
            self._stepper.step()
