"""Queries whose SQL is written once, for the dozens that every turn makes.

Django takes ten to thirty times as long to build a query as the database takes to answer it. Here a
query is built with made-up arguments, and each call puts its own where those came to stand.
"""

import secrets
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, cast
from uuid import UUID, uuid4

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet

P = ParamSpec("P")
R = TypeVar("R")
M = TypeVar("M", bound=Model)

_LONGEST_LIST = 16  # each length has SQL of its own, so a longer one is built as usual


class Prepared(Generic[P, R]):
    """Decorates a function that returns a queryset. Calling it then gives the rows.

    Its arguments are positional: ids, times, models (of which it may use only the key), lists of
    these, or None. It may filter by them, but not branch on their values, and may depend on
    nothing else that changes. A class as an argument is a constant.
    """

    def __init__(self, build: Callable[P, QuerySet[Any, R]]) -> None:
        self._build: Callable[..., QuerySet[Any, R]] = build
        self._statements: dict[Hashable, _Statement] = {}
        update_wrapper(self, build)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        if kwargs or any(isinstance(arg, list) and len(arg) > _LONGEST_LIST for arg in args):
            return list(self._build(*args, **kwargs))
        shape = connections[DEFAULT_DB_ALIAS].vendor, *map(_shape, args)
        if shape not in self._statements:
            try:
                self._statements[shape] = _Statement.of(self._build, args)
            except EmptyResultSet:  # such as a filter by an empty list
                return []
        return self._statements[shape].rows(_stored(args))

    def first(self, *args: P.args, **kwargs: P.kwargs) -> R | None:
        return next(iter(self(*args, **kwargs)), None)


def only_row(model: type[M]) -> M | None:
    """Of a table of settings."""
    return cast(M | None, _row_one.first(model))


@Prepared
def _row_one(model: type[Model]) -> QuerySet[Model]:
    return model._default_manager.filter(pk=1)


@dataclass(frozen=True)
class _Statement:
    queryset: QuerySet[Any, Any]
    compiler: Any  # which has noted what each column is
    sql: str
    parameters: Sequence[object]
    blanks: dict[int, int]  # for a place among the parameters, the argument that goes there

    @classmethod
    def of(cls, build: Callable[..., QuerySet[Any, Any]], like: Sequence[object]) -> "_Statement":
        """Built twice, so that anything else that varies, such as the time, shows."""
        one, other = (cls._attempt(build, [_made_up(arg) for arg in like]) for _ in range(2))
        unaccounted = any(
            value != other.parameters[place] and place not in one.blanks
            for place, value in enumerate(one.parameters)
        )
        # Rows from a related manager would be given the made-up model as their parent.
        if one.sql != other.sql or unaccounted or vars(one.queryset)["_known_related_objects"]:
            raise TypeError(f"{build.__qualname__} does more than filter by its arguments.")
        return one

    @classmethod
    def _attempt(cls, build: Callable[..., QuerySet[Any, Any]], args: list[object]) -> "_Statement":
        queryset, values = build(*args), _stored(args)
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        blanks = {at: values.index(value) for at, value in enumerate(parameters) if value in values}
        return cls(queryset, compiler, sql, parameters, blanks)

    def rows(self, values: Sequence[object]) -> list[Any]:
        parameters = list(self.parameters)
        for place, argument in self.blanks.items():
            parameters[place] = values[argument]
        compiler = copy(self.compiler)
        compiler.connection = connections[DEFAULT_DB_ALIAS]  # this thread's
        compiler.as_sql = lambda: (self.sql, parameters)
        queryset: Any = self.queryset.all()
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)


def _shape(argument: object) -> Hashable:
    if isinstance(argument, Model):
        return argument._meta, _shape(argument.pk)
    if isinstance(argument, list):
        return tuple(map(_shape, argument))
    return argument if isinstance(argument, type) else type(argument)


def _made_up(like: object) -> object:
    number = 2**30 + secrets.randbelow(2**30)
    match like:
        case None | type():
            return like
        case list():
            return [_made_up(item) for item in like]
        case Model():  # Its other fields are deferred, so reading one fails.
            return like.from_db(DEFAULT_DB_ALIAS, [like._meta.pk.attname], [_made_up(like.pk)])
        case UUID():
            return uuid4()
        case datetime():
            return datetime(2000, 1, 1, tzinfo=UTC) + timedelta(microseconds=number)
        case str():
            return f"text {uuid4()}"  # a column of UUIDs refuses it, as it would miss real ones
        case int() if not isinstance(like, bool):
            return number
    raise TypeError(f"A prepared query cannot take a {type(like).__name__}.")


def _stored(arguments: Sequence[object]) -> list[object]:
    """As the database takes them, with lists spread out."""
    connection = connections[DEFAULT_DB_ALIAS]
    values: list[object] = []
    for argument in arguments:
        match argument:
            case list():
                values += _stored(argument)
            case Model():
                values += _stored([argument.pk])
            case UUID() if not connection.features.has_native_uuid_field:
                values.append(argument.hex)
            case datetime():
                values.append(connection.ops.adapt_datetimefield_value(argument))
            case None | type():
                pass
            case _:
                values.append(argument)
    return values
