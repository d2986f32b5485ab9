"""Faults in a seeded order, each burst while a reply is streaming, and then the audit."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from benchmarks.faults import audit
from benchmarks.faults.audit import Breach
from benchmarks.faults.people import PETS, Person
from benchmarks.faults.stacks import Fault, Stack
from tests.support.app import Api
from tests.support.console import Console
from tests.support.scripted_engine import DEADLINE

_PATIENCE_SECONDS = 180
_END_THE_ENGINE = {"engine", "up"}
_QUICK_TO_MEND = {"disk", "postgresql", "qdrant", "receipts", "redis", "sockets"}
_KEYS = """
    plan = Plan.objects.create(name="Unlimited")
    plan.groups.add(group := Group.objects.create(name="Drill"))
    users = [User.objects.create(username=f"person{{n}}") for n in range({count})]
    group.user_set.add(*users)
    users.append(User.objects.create(username="admin", is_superuser=True))
    [keys.create(user) for user in users]
"""


@dataclass
class Report:
    faults: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    setbacks: Counter[str] = field(default_factory=Counter)  # what people met, and tried again
    exits: Counter[str] = field(default_factory=Counter)  # of processes that nobody killed
    breaches: list[Breach] = field(default_factory=list)


class Drill:
    def __init__(self, stack: Stack, seed: int, *, people: int = 4, longest: float = 2) -> None:
        """No fault lasts more than `longest` seconds, though what it killed needs time to start."""
        self._longest = longest
        self.stack, self.report, self.patience = stack, Report(), _PATIENCE_SECONDS
        self._dice = random.Random(seed)
        self._faults: dict[str, Fault] = stack.faults()
        self._faults |= {"sockets": self._sockets_dropped, "receipts": self._receipts_missed}
        self._admin: Any = Api(base_url=stack.urls[0], timeout=DEADLINE, trust_env=False)
        if not self._until(self._is_healthy):
            raise RuntimeError(f"Hearth did not start. See {stack.logs}.")
        with closing(Console(stack.app)) as console:
            *keys, admin = console.run(_KEYS.format(count=people))
        self._admin.headers["Authorization"] = f"Bearer {admin}"
        self.people = [
            Person(pet, key, stack.urls, seed) for pet, key in zip(PETS, keys, strict=False)
        ]
        for person in self.people:
            person.start()

    def shuffled(self) -> list[str]:
        """Each kind of fault once."""
        return self._dice.sample(sorted(self._faults), len(self._faults))

    def bursts(self) -> Iterator[set[str]]:
        """One to four faults at a time, without end. Those that restart no Python come oftener."""
        while True:
            often = [name for name in self._faults if name in _QUICK_TO_MEND]
            names = self.shuffled() + often * 2
            self._dice.shuffle(names)
            while names:
                size = self._dice.randint(1, 4)
                yield set(names[:size])
                del names[:size]

    def inflict(self, *names: str) -> None:
        lead, length = self._dice.uniform(0, 0.3), self._dice.uniform(0, self._longest)
        if _END_THE_ENGINE.intersection(names) and self.report.faults:  # which would hide a leak
            self.settle()
        asked = time.monotonic()
        for person in self.people:
            person.may_begin.set()
        if not self._until(lambda: any(person.last_text_at > asked for person in self.people)):
            self.report.breaches.append(Breach("stuck", "Nobody was sent any text."))
            return
        time.sleep(lead)
        with ExitStack() as damage:
            # `up` goes after its children. The disk is emptied first, or PostgreSQL cannot start.
            for name in sorted(names, key=lambda name: (name == "disk", name == "up", name)):
                damage.enter_context(self._faults[name]())
            time.sleep(length)
        self.report.faults.update(names)
        self.report.counts["bursts"] += 1

    def settle(self) -> None:
        """Let every reply end, and see that the idle engine holds no block."""
        for person in self.people:
            person.may_begin.clear()
        if not self._until(lambda: not any(person.is_busy for person in self.people)):
            self.report.breaches.append(Breach("stuck", "A reply did not end."))
        uses: list[float | None] = []

        def is_idle() -> bool:
            uses.append(audit.kv_use(self._admin))
            return uses[-1] is not None

        if not self._until(is_idle):
            self.report.breaches.append(Breach("leaked", "The engine never fell idle."))
        elif uses[-1]:
            self.report.breaches.append(Breach("leaked", f"{uses[-1]:.2%} of the blocks are held."))
        self.report.counts["checks of the KV pool"] += 1

    def finish(self) -> Report:
        self.settle()
        self._until(self._is_healthy)
        self.report.breaches += self.inspect()
        for ledger in (person.ledger for person in self.people):
            told = [exchange for exchange in ledger.exchanges if exchange.reply_id]
            self.report.setbacks += ledger.setbacks
            self.report.counts["messages"] += len(told)
            self.report.counts["replies that name the pet"] += sum(
                ledger.pet in e.text for e in told
            )
            self.report.counts["uploads"] += len(ledger.uploads)
        return self.report

    def inspect(self) -> list[Breach]:
        return [
            breach
            for person in self.people
            for breach in audit.breaches(
                person.ledger, audit.fetch(person.clients[0], person.ledger)
            )
        ]

    def close(self) -> None:
        for person in self.people:
            person.is_leaving = True
        for person in self.people:
            person.drop_socket()
            person.join(self.patience)
        for client in [self._admin, *(each for person in self.people for each in person.clients)]:
            client.close()

    def _until(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self.patience
        while time.monotonic() < deadline:
            self.report.exits.update(self.stack.revive())
            with suppress(httpx.HTTPError):
                if condition():
                    return True
            time.sleep(0.25)
        return False

    def _is_healthy(self) -> bool:
        return all(self._admin.get(f"{url}health").is_success for url in self.stack.urls)

    @contextmanager
    def _sockets_dropped(self) -> Iterator[None]:
        for person in self.people:
            person.drop_socket()
        yield

    @contextmanager
    def _receipts_missed(self) -> Iterator[None]:
        """Each person's next message is stored, but its socket drops before they hear so."""
        for person in self.people:
            person.misses_next_receipt = True
        yield
