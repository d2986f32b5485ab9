"""Lists as OpenAI pages them: by the id of the last item seen."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field, ValidationError

from chatapp.conversations.values import Storable
from chatapp.web.v1.chunks import Json
from inference.protocol import MalformedError

M = TypeVar("M", bound=Model)
Fields = TypeVar("Fields", bound=BaseModel)


class Paging(BaseModel):
    limit: Annotated[int, Field(ge=1, le=10_000)] | None = None
    order: Literal["asc", "desc"] = "desc"
    after: Annotated[str, Storable] = ""
    before: Annotated[str, Storable] = ""


def parse_fields(kind: type[Fields], values: dict[str, object]) -> Fields:
    """Of a query string or a form, where everything is text."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise MalformedError(str(fault["loc"][0]), f"{fault['msg']}.") from error


def page(
    request: HttpRequest,
    rows: QuerySet[M],
    shown: Callable[[M], Json],
    *,
    key: str = "pk",
    limit: int = 20,
) -> Json:
    asked = parse_fields(Paging, dict(request.GET.items()))
    is_backwards = bool(asked.before and not asked.after)
    everything = rows
    for name, cursor in ("after", asked.after), ("before", asked.before):
        if not cursor:
            continue
        moment = everything.filter(**{key: cursor}).values_list("created_at", flat=True).first()
        # Programs delete what they list, so an id that is gone means "all that is left".
        if moment is not None:
            side = "gt" if (name == "after") == (asked.order == "asc") else "lt"
            tied = Q(created_at=moment, **{f"{key}__{side}": cursor})
            rows = rows.filter(Q(**{f"created_at__{side}": moment}) | tied)
    sign = "" if (asked.order == "asc") != is_backwards else "-"
    size = asked.limit or limit
    found = list(rows.order_by(f"{sign}created_at", f"{sign}{key}")[: size + 1])
    data = [shown(row) for row in found[:size]][:: -1 if is_backwards else 1]
    return {
        "object": "list",
        "data": data,
        "first_id": data[0]["id"] if data else "",
        "last_id": data[-1]["id"] if data else "",
        "has_more": len(found) > size,
    }
