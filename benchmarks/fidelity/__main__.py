"""Reads each file of a folder, and prints how that differs from an independent reading.

It runs soffice, pandoc and pdftotext, and msgconvert for Outlook's messages.
"""

import argparse
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from benchmarks.fidelity import programs, readings, tokens
from benchmarks.fidelity.comparison import Difference, compare
from benchmarks.fidelity.reference import Reference
from retrieval.reading import UnreadableError, as_text, read
from retrieval.reading.omissions import Omitted, in_words

_CONTEXT = 140  # characters


class Verdict(StrEnum):
    IDENTICAL = "identical"
    REPORTED = "reported"
    REFUSED = "refused"
    REFERENCE_WRONG = "reference wrong"
    SILENT = "silent"
    CRASHED = "crashed"
    NO_REFERENCE = "no reference"


@dataclass(frozen=True)
class Fault:
    """Of the reference, in one file. It covers these tokens and no others."""

    why: str
    tokens: str

    def covers(self, difference: Difference) -> bool:
        return set(self.tokens.split()).issuperset(difference.tokens)


def check(file: Path, reference: Reference | None, fault: Fault | None, most: int) -> Verdict:
    omissions: Counter[Omitted] = Counter()
    try:
        blocks = list(read(file, omissions=omissions))
    except UnreadableError as error:
        shown = sum(len(span.tokens) for span in reference.shown) if reference else 0
        if not (shown and error.code == "no_text"):  # which would be untrue, so it excuses nothing
            print(f"{file.name}: refused, where the reference has {shown:,} tokens. {error}")
            return Verdict.REFUSED
        blocks = []
    except ChildProcessError as error:
        print(f"{file.name}: crashed. {error}")
        return Verdict.CRASHED
    if reference is None:
        print(f"{file.name}: no reference")
        return Verdict.NO_REFERENCE
    text = "".join(as_text(blocks))
    if not (differences := compare(reference, text, set(+omissions))):
        return Verdict.IDENTICAL
    if not (silent := [each for each in differences if not each.is_reported]):
        verdict = Verdict.REPORTED
    elif fault and all(map(fault.covers, silent)):
        verdict = Verdict.REFERENCE_WRONG
    else:
        verdict = Verdict.SILENT
    print(f"{file.name}: {verdict}. {in_words(omissions)} {fault.why if fault else ''}".rstrip())
    _print_differences(sorted(differences, key=lambda each: each.is_reported), text, most)
    return verdict


def _print_differences(differences: Sequence[Difference], text: str, most: int) -> None:
    lines = [(line, set(tokens.of_marked(line))) for line in text.splitlines()]
    distinct = list({(each.kind, each.span.text): each for each in differences}.values())
    for each in distinct[:most]:
        note = ", reported" if each.is_reported else ""
        print(f"  {each.kind} ({each.span.zone.value}{note}): {' '.join(each.tokens)[:_CONTEXT]}")
        print(f"    theirs: {' '.join(each.span.text.split())[:_CONTEXT]}")
        wanted = set(each.span.tokens)
        line, held = max(lines, key=lambda line: _likeness(line[1], wanted), default=("", set()))
        if held & wanted and not each.is_reported:
            print(f"    nearest of ours: {line[:_CONTEXT]}")
    if len(distinct) > most:
        print(f"  and {len(distinct) - most:,} more")


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)


def _print_summary(counts: dict[str, Counter[Verdict]]) -> None:
    total = sum(counts.values(), Counter[Verdict]())
    print(f"\n| Format | Files | {' | '.join(verdict.capitalize() for verdict in Verdict)} |")
    print("| --- " * (len(Verdict) + 2) + "|")
    for name, found in [*sorted(counts.items()), ("All", total)]:
        print(f"| {name} | {found.total()} | {' | '.join(str(found[v]) for v in Verdict)} |")
    if compared := total.total() - total[Verdict.NO_REFERENCE]:
        sound = compared - total[Verdict.SILENT] - total[Verdict.CRASHED]
        strictly = sound - total[Verdict.REFERENCE_WRONG]
        print(
            f"\nNo silent change in {sound} of {compared} files ({sound / compared:.1%}), or in "
            f"{strictly / compared:.1%} if the reference's faults are counted as ours."
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fidelity", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="folders or files")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/hearth/fidelity")
    parser.add_argument("--most", type=int, default=10, help="differences to print for a file")
    arguments = parser.parse_args()
    found = [file for path in arguments.paths for file in (path, *sorted(path.rglob("*")))]
    files = [file for file in found if file.is_file() and file.suffix.lower() in programs.OUTPUTS]
    faults = tomllib.loads(Path(__file__).with_name("reference_faults.toml").read_text())
    counts: dict[str, Counter[Verdict]] = defaultdict(Counter)
    for file, output in programs.converted(files, arguments.cache).items():
        fault = Fault(**faults[file.name]) if file.name in faults else None
        verdict = check(file, readings.reference(file, output), fault, arguments.most)
        counts[file.suffix.lower()][verdict] += 1
    _print_summary(counts)


if __name__ == "__main__":
    main()
