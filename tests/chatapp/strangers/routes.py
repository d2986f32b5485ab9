"""Every route of the URL configuration, with its rule and a request that it would take."""

import re
from dataclasses import dataclass, field
from functools import cache

from django.urls import get_resolver, resolve

from chatapp.api.openapi import document as api_document
from chatapp.web.v1.reference.document import document as v1_document
from tests.chatapp.strangers import rules
from tests.chatapp.strangers.schemas import example, id_places

RULES = ["ANYONE", "PEOPLE", "PROGRAMS", "COLLEAGUES", "ADMINS", "SCRAPERS", "STAFF", "PANEL"]
_MODEL_PAGES = ["", "add/"] + [
    f"<path:object_id>/{page}" for page in ("", "history/", "delete/", "change/")
]
_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>|\{(\w+)\}")


@dataclass(frozen=True)
class Route:
    method: str  # empty where no document gives any
    pattern: str
    rule: str | None = None
    address: str = ""  # with {names} for the ids
    query: dict = field(default_factory=dict)  # as the schema of an object
    body: dict = field(default_factory=dict)
    is_form: bool = False

    def __str__(self):
        return f"{self.method} {self.pattern}".strip()

    @property
    def places(self):
        """Wherever it takes an id."""
        in_path = [("path", name) for name in re.findall(r"\{(\w+_id)\}", self.address)]
        return in_path + id_places(self.query, ("query",)) + id_places(self.body, ("body",))

    def send(self, client, ids, method=None, instead=None):
        """With the ids of `ids`, but for those that `instead` gives by their place."""
        instead = instead or {}
        in_path = {name: value for (part, name, *_), value in instead.items() if part == "path"}
        options = {"params": example(self.query, ("query",), ids, instead)} if self.query else {}
        if self.is_form:
            options |= {"files": {"file": ("a.txt", b"Words")}, "data": {"purpose": "user_data"}}
        elif self.body:
            options["json"] = example(self.body, ("body",), ids, instead)
        return client.request(
            method or self.method, self.address.format(**ids | in_path), **options
        )


def patterns(entries=None, prefix=""):
    for entry in entries or get_resolver().url_patterns:
        text = prefix + str(entry.pattern).removeprefix("^" if prefix else "")
        yield from patterns(entry.url_patterns, text) if hasattr(entry, "url_patterns") else [text]


def operations():
    """Each documented method and path, with the references in its schemas followed."""
    for prefix, document in ("", api_document()), ("v1", v1_document()):
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                yield method.upper(), (prefix + path).lstrip("/"), inlined(operation, document)


def inlined(schema, document, within=()):
    if isinstance(schema, list):
        return [inlined(each, document, within) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        target = {"type": "null"} if name in within else document["components"]["schemas"][name]
        return inlined(target, document, (*within, name))
    return {key: inlined(each, document, within) for key, each in schema.items()}


@cache
def socket_messages(name):
    """The schemas of a socket's messages, by their type."""
    union = inlined({"$ref": name}, api_document())
    return {each["properties"]["type"]["const"]: each for each in union["oneOf"]}


def ruled():
    """The rule and the address of each method and pattern that rules.py names."""
    found = {}
    for rule in RULES:
        for line in filter(None, map(str.strip, getattr(rules, rule).splitlines())):
            methods, _, pattern = line.rpartition(" ")
            model = pattern.removeprefix("panel:")
            pages = [f"admin/{model}/{page}" for page in _MODEL_PAGES]
            for each in [pattern] if model == pattern else pages:
                found |= {(method, each): (rule, _address(each)) for method in methods.split(",")}
        for address in getattr(rules, f"{rule}_AT", ()):
            found["", resolve(f"/{address}").route] = (rule, address)
    return found


def _address(pattern):
    """In the panel, an id is named after its page: admin/auth/group/{auth/group}/."""
    if page := re.match(r"admin/([^<]+)/<(?:int:pk|path:object_id)>", pattern):
        return _PARAMETER.sub(f"{{{page[1]}}}", pattern)
    return _PARAMETER.sub(r"{\1}", pattern)


@cache
def every_route():
    documented, known = {}, ruled()
    for method, path, operation in operations():
        documented.setdefault(_PARAMETER.sub("*", path), {})[method] = operation
    return [
        Route(method, pattern, *known.get((method, pattern), ()), **_inputs(operation))
        for pattern in dict.fromkeys(patterns())
        for method, operation in documented.get(_PARAMETER.sub("*", pattern), {"": {}}).items()
    ]


def under(*names):
    return [route for route in every_route() if route.rule in names]


def _inputs(operation):
    asked = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    query = {
        "type": "object",
        "properties": {each["name"]: each["schema"] for each in asked},
        "required": [each["name"] for each in asked if each.get("required")],
    }
    inputs = {"query": query} if asked else {}
    for kind, content in operation.get("requestBody", {}).get("content", {}).items():
        inputs |= {"body": content["schema"], "is_form": kind == "multipart/form-data"}
    return inputs
