"""Log lines, as text or JSON. Settings load this before Django is ready.

An error's message may quote whatever caused it, and that may be someone's message. So errors are
written with their type and their stack, and with their message only if their kind never quotes.
"""

import json
import logging
import traceback
from datetime import UTC, datetime

_NEVER_QUOTE = {
    "builtins.AttributeError",
    "builtins.ImportError",
    "builtins.NameError",
    "builtins.OSError",
    "builtins.TypeError",
    "chatapp.base.errors.UnavailableError",
    "django.db.utils.InterfaceError",
    "django.db.utils.OperationalError",
    "inference.client.errors.OverloadedError",
    "inference.client.errors.UnavailableError",
    "kombu.exceptions.OperationalError",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
    "retrieval.embedder.EmbedderUnavailableError",
    "safety.classifier.ClassifierError",
}
_BUILT_IN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"
        return "\n".join(filter(None, (line + fields, _stack(record))))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = _fields(record) | {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _message(record),
        }
        return json.dumps(line | ({"error": stack} if (stack := _stack(record)) else {}))


class _Described(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _describe(error: BaseException) -> str:
    kinds = {f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__}
    said = str(error) if kinds & _NEVER_QUOTE else ""
    return _Described(f"{type(error).__name__}: {said}" if said else type(error).__name__)


def _message(record: logging.LogRecord) -> str:
    if isinstance(record.msg, BaseException):
        return _describe(record.msg)
    if not (record.args and isinstance(record.args, tuple)):
        return record.getMessage()
    values = (_describe(each) if isinstance(each, BaseException) else each for each in record.args)
    return str(record.msg) % tuple(values)


def _fields(record: logging.LogRecord) -> dict[str, object]:
    """What was given as `extra`, but for objects, such as the request that Django attaches."""
    return {
        name: value
        for name, value in vars(record).items()
        if name not in _BUILT_IN_FIELDS and isinstance(value, str | int | float)
    }


def _stack(record: logging.LogRecord) -> str:
    """The error, after any that led to it."""
    chain: list[BaseException] = []
    error = record.exc_info[1] if record.exc_info else None
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n".join(
        "Traceback (most recent call last):\n"
        f"{''.join(traceback.format_tb(each.__traceback__))}{_describe(each)}"
        for each in reversed(chain)
    )
