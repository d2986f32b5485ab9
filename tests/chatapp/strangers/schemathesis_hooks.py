"""Loaded by Schemathesis: puts real ids in most requests, and notes which of them succeed."""

import json
import zlib
from pathlib import Path

import schemathesis

KEPT, DOOMED = json.loads(Path("ids.json").read_text())


def _with_real_ids(value, ids):
    if isinstance(value, list):
        return [_with_real_ids(each, ids) for each in value]
    if not isinstance(value, dict):
        return value
    return {name: _replaced(name, each, ids) for name, each in value.items()}


def _replaced(name, value, ids):
    if name not in ids or zlib.crc32(ascii(value).encode()) % 5 == 0:
        return _with_real_ids(value, ids)
    return [ids[name]] if name.endswith("ids") else ids[name]


@schemathesis.hook
def before_call(context, case, kwargs):
    ids = DOOMED if case.method.upper() == "DELETE" else KEPT
    case.path_parameters = _with_real_ids(case.path_parameters, ids)
    fields = {name: ids[name] for name in ids.keys() - {"name"}} | {
        "model": "default",
        "tool": "auto",
    }
    case.query, case.body = _with_real_ids(case.query, fields), _with_real_ids(case.body, fields)


@schemathesis.hook
def after_call(context, case, response):
    with Path("answers").open("a") as answers:
        print(response.status_code, case.operation.label, file=answers)
