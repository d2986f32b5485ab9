"""How many right replies are cited, and how many citations are false."""

import argparse
import os
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.citations import cases
from chatapp.ops.startup import start_django

_PUBLIC = {"qed": cases.qed, "cmrc": cases.cmrc, "scifact": cases.scifact}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.citations", description=__doc__)
    parser.add_argument("set", choices=["workplace", *_PUBLIC])
    parser.add_argument("data", type=Path, nargs="?", help="the file or folder of a public set")
    parser.add_argument("--part", choices=["tuning", "held_out"], default="held_out")
    parser.add_argument("--most", type=int, help="take only the first so many replies")
    parser.add_argument("--engine", help="the /v1 address of a served judge, for what is in doubt")
    parser.add_argument("--citation-model", help="as HEARTH_CITATION_MODEL, which may be off")
    parser.add_argument("--answers", type=Path, help="keeps the served judge's, for a later run")
    options = parser.parse_args()
    if options.set == "workplace":
        chosen = cases.workplace(options.part)
    elif options.data is None or not options.data.exists():
        parser.error(f"{options.set} needs the path of its data.")
    else:
        chosen = _PUBLIC[options.set](options.data, options.part)

    with tempfile.TemporaryDirectory(prefix="hearth-citations-") as scratch:
        given = {"ENGINE_URL": options.engine, "CITATION_MODEL": options.citation_model}
        os.environ.update({f"HEARTH_{name}": value for name, value in given.items() if value})
        os.environ["HEARTH_DATA"] = scratch
        start_django()
        from benchmarks.citations import grading

        answers = options.answers or Path(scratch, "answers.jsonl")
        grading.report(list(islice(chosen, options.most)), answers if options.engine else None)


if __name__ == "__main__":
    main()
