import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import httpx

import benchmarks.answers
from benchmarks.answers import (
    arithmetic,
    instructions,
    reading,
    report,
    spreadsheets,
    tables,
    tool_use,
    whole_files,
)
from benchmarks.answers.asking import Hearth
from benchmarks.answers.cases import Case, Reply, chosen

_OWN = reading.handbook, tables.sales, arithmetic.sums, tool_use.cases
_PUBLIC: tuple[Callable[[Path], Iterable[Case]], ...] = (
    reading.public,
    whole_files.cases,
    tables.public,
    arithmetic.word_problems,
    instructions.cases,
)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.answers",
        description=benchmarks.answers.__doc__,
        epilog="OPENAI_API_KEY holds a key from `hearth apikey`.",
    )
    add = parser.add_argument
    add("data", type=Path, nargs="?", help="the public data; without it, only our own cases")
    add("--url", default="http://127.0.0.1:8000")
    add("--model", help="default: the installation's")
    add("--part", choices=["tuning", "held-out"], default="tuning")
    add("--count", type=int, default=20, help="cases for each task, at most")
    add("--skip", type=int, default=0, help="pass over this many of each task, to get unseen ones")
    add("--only", nargs="+", default=[""], metavar="TASK", help="tasks that begin like this")
    add("--ways", nargs="+", choices=["hearth", "bare"], default=["hearth", "bare"])
    add("--bare-effort", default="none", help="match it to whether chats think by default")
    add("--at-once", type=int, default=2)
    add("--patience", type=float, default=900, help="seconds for one reply")
    add("--replies", type=Path, help="keeps them as JSON lines; those there are not asked again")
    return parser.parse_args()


def _public(options: argparse.Namespace) -> list[Callable[[Path], Iterable[Case]]]:
    """The spreadsheets have data of their own, and no bare model could hold them."""
    of_sheets = [name.startswith(spreadsheets.TASK) for name in options.only]
    sources = [spreadsheets.cases] * any(of_sheets) + [*_PUBLIC] * (not all(of_sheets))
    return sources if options.data else []


def _kept(path: Path | None, model: str) -> dict[tuple[str, str, str], Reply]:
    rows = map(json.loads, path.read_bytes().splitlines()) if path and path.exists() else ()
    mine = (row for row in rows if row["model"] == model)
    return {(row["way"], row["task"], row["name"]): Reply(**row["reply"]) for row in mine}


def _run(hearth: Hearth, cases: list[Case], options: argparse.Namespace) -> None:
    model = hearth.model()
    replies = _kept(options.replies, model)

    def ask(way: str, case: Case) -> Reply:
        return hearth.in_chat(case) if way == "hearth" else hearth.bare(case, options.bare_effort)

    pool = ThreadPoolExecutor(options.at_once)
    wanted = [(way, case) for way in options.ways for case in cases]
    asked = {
        pool.submit(ask, way, case): (way, case)
        for way, case in wanted
        if (way, case.task, case.name) not in replies
    }
    try:
        for done, future in enumerate(as_completed(asked), 1):
            way, case = asked[future]
            reply = replies[way, case.task, case.name] = future.result()
            mark = "right" if report.is_right(case, reply) else "wrong"
            print(f"{done}/{len(asked)} {way}, {case.task}: {mark}", file=sys.stderr, flush=True)
            row = {"model": model, "way": way, "task": case.task, "name": case.name, "mark": mark}
            with (options.replies or Path(os.devnull)).open("a", encoding="utf-8") as file:
                print(json.dumps(row | {"reply": asdict(reply)}, ensure_ascii=False), file=file)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{model}, {options.part} part\n", *report.lines(cases, replies, options.ways), sep="\n")


def main() -> None:
    options = _options()
    if not (key := os.environ.get("OPENAI_API_KEY")):
        sys.exit("Set OPENAI_API_KEY to a key from `hearth apikey`.")
    every = [case for source in _OWN for case in source()]
    try:
        every += [case for source in _public(options) for case in source(options.data)]
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing. docs/develop/benchmarks.md names its source.")
    wanted = (case for case in every if case.task.startswith(tuple(options.only)))
    if not (cases := chosen(wanted, options.part, options.count, options.skip)):
        sys.exit(f"No such task. There are: {'; '.join(sorted({case.task for case in every}))}")
    try:
        with closing(Hearth(options.url, key, options.model, options.patience)) as hearth:
            _run(hearth, cases, options)
    except httpx.HTTPStatusError as error:
        sys.exit(f"Hearth refused {error.request.url.path}: {error.response.text}")
    except httpx.TransportError as error:
        sys.exit(f"Hearth does not answer at {options.url}: {error}")


if __name__ == "__main__":
    main()
