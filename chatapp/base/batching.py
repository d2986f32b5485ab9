"""Many small writes as one. A statement for each of 200 replies would take a whole core."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model

from chatapp.base import background

T = TypeVar("T")
R = TypeVar("R")

_LARGEST = 250
# After a batch, a pause in which the next one fills. One person alone hardly waits.
_PAUSE_SECONDS_FOR_EACH = 0.001
_LONGEST_PAUSE_SECONDS = 0.015


class Batcher(Generic[T, R]):
    """`work` gives a result for each item, or fails as a whole and changes nothing."""

    def __init__(self, work: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        self._work = work
        self._waiting: dict[asyncio.AbstractEventLoop, list[tuple[T, asyncio.Future[R]]]] = {}

    def submit(self, item: T) -> asyncio.Future[R]:
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = []
            background.spawn(self._drain(loop)).add_done_callback(
                lambda task: task.cancelled() and self._waiting.pop(loop)
            )
        result: asyncio.Future[R] = loop.create_future()
        self._waiting[loop].append((item, result))
        return result

    async def _drain(self, loop: asyncio.AbstractEventLoop) -> None:
        waiting = self._waiting[loop]
        while batch := waiting[:_LARGEST]:
            del waiting[:_LARGEST]
            await self._run(batch)
            await asyncio.sleep(min(len(batch) * _PAUSE_SECONDS_FOR_EACH, _LONGEST_PAUSE_SECONDS))
        del self._waiting[loop]

    async def _run(self, batch: Sequence[tuple[T, asyncio.Future[R]]]) -> None:
        try:
            results = await self._work([item for item, _ in batch])
        except Exception as error:  # noqa: BLE001 (it goes to whoever submitted the item)
            if len(batch) > 1:  # One item's fault must not be the others'.
                for entry in batch:
                    await self._run([entry])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)


def update_rows(
    model: type[Model],
    key: str,
    rows: Mapping[Any, Mapping[str, Any]],
    *,
    among: Collection[Any] = (),
    **for_all: Any,
) -> int:
    """One statement that gives each row, found by `key`, values of its own. Returns their number.

    If `key` has no index, give the primary keys that the rows are `among`. `bulk_update` does the
    same, but builds several expressions for every value.
    """
    fields: dict[str, Field[Any, Any]] = {field.name: field for field in model._meta.fields}
    database = connections[DEFAULT_DB_ALIAS]

    def stored(name: str, value: object) -> Any:
        return fields[name].get_db_prep_save(value, database)

    def column(name: str) -> str:
        return f'"{fields[name].column}"'

    keys = [stored(key, identity) for identity in rows]
    cases: dict[str, list[Any]] = {}
    for identity, values in zip(keys, rows.values(), strict=True):
        for name, value in values.items():
            cases.setdefault(name, []).extend((identity, stored(name, value)))
    changes = {f"{column(name)} = %s": [stored(name, value)] for name, value in for_all.items()}
    for name, pairs in cases.items():
        whens = "WHEN %s THEN %s " * (len(pairs) // 2)
        changes[f"{column(name)} = CASE {column(key)} {whens}ELSE {column(name)} END"] = pairs
    primary = model._meta.pk.name
    wanted = {key: keys} | ({primary: [stored(primary, each) for each in among]} if among else {})
    tests = {
        f"{column(name)} IN ({', '.join(['%s'] * len(of))})": of for name, of in wanted.items()
    }
    with database.cursor() as cursor:
        cursor.execute(
            f'UPDATE "{model._meta.db_table}" SET {", ".join(changes)} WHERE {" AND ".join(tests)}',  # noqa: S608 (it names only the model's own columns)
            list(chain(*changes.values(), *tests.values())),
        )
        return int(cursor.rowcount)


def upsert(row: Model) -> None:
    """Insert a row, or replace the one with its key. `save` takes two statements to insert."""
    options = row._meta
    others = [field.name for field in options.fields if not field.primary_key]
    type(row)._default_manager.bulk_create(
        [row], update_conflicts=True, update_fields=others, unique_fields=[options.pk.name]
    )
