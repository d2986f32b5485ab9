"""Optimistic concurrency: a change may say what it expects to replace."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, Field

from chatapp.base.errors import StaleError

Values = Mapping[str, object]
_Text = Annotated[str, Field(max_length=20_000)]  # instructions, the longest that can be expected


class Conditional(BaseModel):
    expected: Annotated[dict[str, _Text | bool | float | None], Field(max_length=20)] = Field(
        {},
        exclude=True,
        description="By field, the value that the change replaces. If it is another by now: 409.",
    )


def check(expected: Values, current: Values, wanted: Values) -> None:
    """Refuse to replace a value that the caller has not seen. Read `current` under a lock.

    A value that is already as wanted is no conflict, so a request can be sent again.
    """
    for name in expected.keys() & wanted.keys():
        if current.get(name) not in (expected[name], wanted[name]):
            raise StaleError("This was changed elsewhere in the meantime, so nothing was saved.")
