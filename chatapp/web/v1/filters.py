"""The attributes of a vector store's files, and the filters that a search puts on them."""

import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from chatapp.conversations.values import Storable

Key = Annotated[str, Field(max_length=64), Storable]
Text = Annotated[str, Field(max_length=512), Storable]
Scalar = Text | bool | int | Annotated[float, Field(allow_inf_nan=False)]
Attributes = Annotated[dict[Key, Scalar], Field(max_length=16)]

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, among: isinstance(among, list) and value in among,
    "nin": lambda value, among: isinstance(among, list) and value not in among,
}


class Comparison(BaseModel):
    type: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "nin"]
    key: Key
    value: Scalar | Annotated[list[Scalar], Field(max_length=1000)]

    def passes(self, attributes: Mapping[str, object]) -> bool:
        try:
            return _TESTS[self.type](attributes.get(self.key), self.value)
        except TypeError:  # missing, or text against a number
            return False


class Compound(BaseModel):
    type: Literal["and", "or"]
    filters: Annotated[list["Comparison | Compound"], Field(max_length=100)]

    def passes(self, attributes: Mapping[str, object]) -> bool:
        combine = all if self.type == "and" else any
        return combine(each.passes(attributes) for each in self.filters)
