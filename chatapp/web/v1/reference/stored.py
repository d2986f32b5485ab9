"""The reference's entries for files and vector stores, made from their handlers."""

import inspect
import re

from pydantic import BaseModel

from chatapp.web.v1 import files, vector_store_files, vector_stores
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.paging import Paging
from chatapp.web.v1.resources import ROUTES, Handler, body_of

_LISTS = (files.list_files, vector_stores.list_stores, vector_store_files.list_files)
_UPLOAD = {
    "type": "object",
    "required": ["file", "purpose"],
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "purpose": {"type": "string", "maxLength": 20, "default": "user_data"},
    },
}


def bodies() -> list[type[BaseModel]]:
    return [kind for each in ROUTES.values() for kind in map(body_of, each.values()) if kind]


def paths() -> Json:
    return {
        route: {method.lower(): _operation(route, handler) for method, handler in handlers.items()}
        for route, handlers in ROUTES.items()
    }


def _operation(route: str, handler: Handler) -> Json:
    summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")
    operation: Json = {
        "tags": ["Files" if route.startswith("/files") else "Vector stores"],
        "summary": summary,
        "description": description,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", route)
        ],
        "responses": {
            "200": {"description": "As in OpenAI's API."},
            "404": {"description": "It does not exist, or you may not read it."},
        },
    }
    if handler in _LISTS:
        operation["parameters"] += [
            {"name": name, "in": "query", "schema": schema}
            for name, schema in Paging.model_json_schema()["properties"].items()
        ]
    if kind := body_of(handler):
        schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
        operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
    elif handler is files.upload:
        operation["requestBody"] = {"content": {"multipart/form-data": {"schema": _UPLOAD}}}
    return operation
