"""Writes stored results into docs/results.md, and draws its chart."""

import argparse
from pathlib import Path

from benchmarks.engine import chart, results, tables

DOCS = Path(__file__).parents[2] / "docs"
CHART = "screenshots/performance.svg"
BEGIN, END = "<!-- Written by benchmarks.engine.publish -->", "<!-- End of results -->"


def publish(stored: Path, docs: Path) -> None:
    machine, measured = results.load(stored)
    page = docs / "results.md"
    before, rest = page.read_text().split(BEGIN)
    _, after = rest.split(END)
    (docs / CHART).parent.mkdir(exist_ok=True)
    (docs / CHART).write_text(chart.draw(measured))
    picture = f"![Tokens a second, Hearth beside its peer]({CHART})"
    body = tables.render(machine, measured)
    page.write_text(f"{before}{BEGIN}\n\n{picture}\n\n{body}\n\n{END}{after}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.engine.publish", description=__doc__)
    parser.add_argument("json", type=Path, help="the file that --json wrote")
    publish(parser.parse_args().json, DOCS)
