"""The statements of every thread, which Django's own counter does not see."""

from contextlib import nullcontext

from django.db.backends.utils import CursorWrapper

from chatapp.plans import slots


def recorded(monkeypatch):
    """A list that receives each statement. No slot is renewed, since the clock decides that."""
    statements, execute = [], CursorWrapper._execute

    def noting(cursor, sql, *rest):
        statements.append(sql)
        return execute(cursor, sql, *rest)

    monkeypatch.setattr(CursorWrapper, "_execute", noting)
    monkeypatch.setattr(slots, "renewing", lambda *_: nullcontext())
    return statements
