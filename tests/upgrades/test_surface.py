import argparse
import json
import subprocess
import sys
from typing import Literal

import pytest
from pydantic import BaseModel, create_model

from tests.support.app import ROOT
from tests.upgrades import surface


def test_no_public_route_command_or_setting_has_been_taken_back():
    command = [sys.executable, "-m", "tests.upgrades.surface", "--print"]
    printed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    promised = surface.read()
    assert {"POST /v1/chat/completions", "hearth service web", "HEARTH_DATA"} <= promised.keys()
    assert surface.breaches(promised, json.loads(printed)) == []
    unrecorded = set(surface.lines(json.loads(printed))) - set(surface.lines(promised))
    assert not unrecorded, "Record these with `python -m tests.upgrades.surface`."


class Page(BaseModel):
    number: int


class RenamedPage(BaseModel):
    index: int


def route(**changes):
    given = {"text": (str, ...), "tone": (Literal["dry", "warm"], "dry"), "pages": (list[Page], [])}
    kept = {name: field for name, field in (given | changes).items() if field}
    schema = create_model("Body", **kept).model_json_schema()
    operation = {"requestBody": {"content": {"application/json": {"schema": schema}}}}
    return {"POST /x": surface.of_operation(operation, schema["$defs"])}


@pytest.mark.parametrize(
    ("changes", "breach"),
    [
        ({"text": None}, "no longer takes text:string"),
        ({"text": (int, ...)}, "no longer takes text:string"),
        ({"tone": (Literal["dry"], "dry")}, "no longer takes tone=warm"),
        ({"pages": (list[RenamedPage], [])}, "no longer takes pages[].number:integer"),
        ({"title": (str, ...)}, "now needs title"),
        ({"title": (str, ""), "text": (str | int | None, None)}, None),
    ],
)
def test_a_change_to_a_route_is_a_breach_unless_old_callers_still_work(changes, breach):
    expected = [f"POST /x {breach}"] if breach else []
    assert surface.breaches(route(), route(**changes)) == expected


def test_a_renamed_flag_or_command_is_a_breach_and_a_new_one_is_not():
    def command(name, *flags):
        parser = argparse.ArgumentParser()
        for flag in flags:
            parser.add_argument(flag)
        return surface.of_parser(name, parser)

    old = command("up", "--port")
    assert surface.breaches(old, command("up", "--port", "--host") | command("down")) == []
    assert surface.breaches(old, command("up", "--listen")) == ["up no longer takes --port"]
    assert surface.breaches(old, command("up", "--port", "file")) == ["up now needs #1"]
    assert surface.breaches(old, command("start", "--port")) == ["up is gone"]
