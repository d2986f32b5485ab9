"""What is public: routes with their fields, commands with their flags, and settings.

`python -m tests.upgrades.surface` adds what is new to surface.txt, and never takes anything out.
A line there is `SUBJECT | VERB | words`. What a subject `takes` or `gives` may only grow, and what
it `needs` may only shrink.
"""

import argparse
import json
import re
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from unittest.mock import patch

SNAPSHOT = Path(__file__).with_name("surface.txt")

# The routes under /api that the docs list. The page's other routes are internal.
_PUBLIC_API = re.compile(
    r"""
    \w+\ /api/(memories|imports|export|tools|tool-calls|files|knowledge-bases)(/.*)?
    | (GET|POST)\ /api/conversations
    | (GET|DELETE)\ /api/conversations/{}
    | \w+\ /api/(conversations|projects)/{}/(messages|warm|compactions|export|knowledge-bases)
    | GET\ /api/messages/{}
    | POST\ /api/messages/{}/(stop|read-all)
    | POST\ /api/drafts/warm
    """,
    re.VERBOSE,
)
_WITHOUT_SCHEMA = ("/health", "/metrics", "/oidc/callback", "/v1/docs", "/v1/openapi.json")


def read():
    """{subject: {verb: words}}"""
    surface = {}
    for line in SNAPSHOT.read_text().splitlines():
        subject, verb, words = (part.strip() for part in line.split("|"))
        surface.setdefault(subject, {})[verb] = words.split()
    return surface


def breaches(promised, present):
    found = []
    for subject, verbs in promised.items():
        if (now := present.get(subject)) is None:
            found.append(f"{subject} is gone")
            continue
        for verb in ("takes", "gives"):
            lost = sorted(set(verbs.get(verb, ())) - set(now.get(verb, ())))
            found += [f"{subject} no longer {verb} {word}" for word in lost]
        added = sorted(set(now.get("needs", ())) - set(verbs.get("needs", ())))
        found += [f"{subject} now needs {word}" for word in added]
    return found


def of_operation(operation, schemas):
    takes, needs, gives = set(), set(), set()
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            takes |= _words(parameter["schema"], schemas, name := f"?{parameter['name']}")
            needs |= {name} if parameter.get("required") else set()
    for content in operation.get("requestBody", {}).get("content", {}).values():
        takes |= _words(content["schema"], schemas)
        needs |= set(_resolved(content["schema"], schemas).get("required", ()))
    for status, response in operation.get("responses", {}).items():
        if int(status) < 300:
            gives |= {str(status), *response.get("headers", ())}
            for content in response.get("content", {}).values():
                gives |= _words(content.get("schema", {}), schemas)
    return {"takes": sorted(takes), "needs": sorted(needs), "gives": sorted(gives)}


def _resolved(schema, schemas):
    return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _words(schema, schemas, path="", within=()):
    """`a.b[]:string` for each type that a field may have, and `a.c=red` for each value."""
    if schema.get("$ref", "") in within:
        return set()
    within += (schema["$ref"],) if "$ref" in schema else ()
    schema = _resolved(schema, schemas)
    inner = [(path, each) for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    inner += [(f"{path}.{k}".lstrip("."), v) for k, v in schema.get("properties", {}).items()]
    inner += [(f"{path}[]", schema["items"])] if "items" in schema else []
    if inner:
        return set().union(*(_words(each, schemas, name, within) for name, each in inner))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return {f"{path}={value}" for value in values}
    kind = schema.get("type", "any")
    return {f"{path}:{kind}"} if path and kind != "null" else set()


def of_parser(name, parser):
    """Positional arguments go by number, since their names are only for the help."""
    surface, takes, needs, position = {}, set(), set(), 0
    for action in parser._actions:
        if action.help == argparse.SUPPRESS or action.dest == "help":
            continue
        position += not action.option_strings
        names = action.option_strings or [f"#{position}"]
        takes |= {*names, *(f"{names[-1]}={choice}" for choice in action.choices or ())}
        needs |= {names[-1]} if action.required else set()
        if isinstance(action.choices, dict):
            for part, its_parser in action.choices.items():
                surface |= of_parser(f"{name} {part}", its_parser)
    return {name: {"takes": sorted(takes), "needs": sorted(needs)}} | surface


def _app_routes():
    from django.urls import resolve

    from chatapp.api import openapi
    from chatapp.web.v1.reference.document import document

    def is_served(path):
        return resolve(path).func.__name__ not in ("not_found", "serve")

    surface = {f"GET {path}": {} for path in _WITHOUT_SCHEMA if is_served(path)}
    for prefix, described in (("", openapi.document()), ("/v1", document())):
        for template, operations in described["paths"].items():
            path = prefix + re.sub(r"{\w+}", "{}", template)
            for method, operation in operations.items():
                route = f"{method.upper()} {path}"
                if is_served(path) if prefix else _PUBLIC_API.fullmatch(route):
                    surface[route] = of_operation(operation, described["components"]["schemas"])
    return surface


def _engine_routes():
    from inference.protocol import requests
    from inference.server.routes import Routes

    bodies = {
        "/v1/chat/completions": requests.ChatRequest,
        "/v1/completions": requests.CompletionRequest,
        "/tokenize": requests.TokenizeRequest,
    }
    surface = {}
    for route in Routes(None).application().routes:
        schema = bodies[route.path].model_json_schema() if route.path in bodies else {}
        operation = {"requestBody": {"content": {"json": {"schema": schema}}}}
        for method in route.methods - {"HEAD"} if route.path != "/stats" else ():
            path = re.sub(r"{.*?}", "{}", route.path)
            surface[f"engine {method} {path}"] = of_operation(operation, schema.get("$defs", {}))
    return surface


class _Parsing(BaseException):
    """Ends a command at the moment that it has built its parser."""


def _commands():
    from chatapp import cli

    def caught(parser, *_):
        surface.update(of_parser(f"hearth {name}", parser))
        raise _Parsing

    surface = {}
    for name in cli._USAGE | cli.COMMANDS:
        with patch("argparse.ArgumentParser.parse_known_args", caught), suppress(_Parsing):
            cli.main([name, "--help"])
    return surface


def _settings():
    from chatapp.base import config

    own = [config.PREFIX + setting.name.upper() for setting in fields(config.Config)]
    return {name: {} for name in [*own, *config._READ_ELSEWHERE]}


def present():
    from chatapp.ops.startup import start_django

    start_django()
    return _app_routes() | _engine_routes() | _commands() | _settings()


def lines(surface):
    return [
        f"{subject} | {verb} | {' '.join(words)}".rstrip()
        for subject, verbs in sorted(surface.items())
        for verb, words in [pair for pair in verbs.items() if pair[1]] or [("exists", [])]
    ]


def _record():
    surface = present()
    if found := breaches(read(), surface):
        sys.exit("\n".join(["Nothing was recorded, because:", *found]))
    SNAPSHOT.write_text("\n".join(lines(surface)) + "\n")


if __name__ == "__main__":
    import tests.environment  # noqa: F401 (a data folder of its own)

    if sys.argv[1:] == ["--print"]:
        print(json.dumps(present()))
    else:
        _record()
