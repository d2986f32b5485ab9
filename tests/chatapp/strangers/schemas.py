"""Where a JSON schema takes ids, and its smallest value with real ones in those places."""

import re
from uuid import uuid4

from tests.chatapp.strangers.belongings import SECRET

CHOSEN = "id"  # by the client, for what it is about to make
_ID = re.compile(r"(\w+_)?ids?|before")
_LABELS = {"tool_call_id", "tool_calls", "voice"}  # their ids name nothing that is stored


def _first(schema):
    while choices := schema.get("anyOf") or schema.get("oneOf"):
        schema = choices[0]
    return schema


def id_places(schema, place):
    schema = _first(schema)
    found = id_places(schema["items"], place) if "items" in schema else []
    for name, inner in schema.get("properties", {}).items():
        if _ID.fullmatch(name) and name not in _LABELS:
            found.append((*place, name))
        elif name not in _LABELS:
            found += id_places(inner, (*place, name))
    return found


def example(schema, place, ids, instead):
    schema = _first(schema)
    if schema.get("type") == "array":
        return [example(schema["items"], place, ids, instead)]
    if schema.get("type") == "object":
        wanted = {each[len(place)] for each in id_places(schema, place)}
        return {
            name: example(inner, (*place, name), ids, instead)
            for name, inner in schema.get("properties", {}).items()
            if name in wanted or name in schema.get("required", ())
        }
    if _ID.fullmatch(name := place[-1]):
        assert name in ids or name == CHOSEN, f"Give belongings.py an object for {place}."
        return instead.get(place, str(uuid4()) if name == CHOSEN else ids[name])
    if "const" in schema or "enum" in schema:
        return schema.get("const") or schema["enum"][0]
    return {"boolean": True, "integer": 1, "number": 1}.get(schema.get("type"), _text(name))


def _text(name):
    """A search looks for what it must not find."""
    return SECRET if name in ("q", "query") else "Words"
