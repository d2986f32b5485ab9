"""The speed results as an SVG: a pair of bars for each workload, a panel for each run."""

from collections.abc import Iterator, Sequence
from html import escape
from statistics import median

from benchmarks.engine.results import Result

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TITLE_HEIGHT, MARGIN = 420, 64, 230, 42, 56, 20
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #292524 }
.title, .ratio { font-weight: 600 }
.ratio { text-anchor: end; font-size: 15px }
.value { font-size: 11px }
.page { fill: #fff } .hearth { fill: #c2410c } .peer { fill: #78716c }
@media (prefers-color-scheme: dark) {
  text { fill: #e7e5e4 } .page { fill: #1c1917 } .hearth { fill: #fb923c } .peer { fill: #a8a29e }
}
"""


def draw(results: Sequence[Result]) -> str:
    panels: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.figure == "speed" and "peer" in result.samples:
            panels.setdefault((result.model, result.quantization), []).append(result)
    panel_height = TITLE_HEIGHT + ROW_HEIGHT * max(map(len, panels.values()), default=0) + MARGIN
    columns = 2 if len(panels) > 1 else 1
    width = MARGIN + columns * PANEL_WIDTH
    height = MARGIN + -(-len(panels) // columns) * panel_height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        "<title>Tokens a second, Hearth beside its peer</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="page" width="{width}" height="{height}" rx="8"/>',
    ]
    for number, rows in enumerate(panels.values()):
        x, y = MARGIN + number % columns * PANEL_WIDTH, MARGIN + number // columns * panel_height
        parts += [f'<g transform="translate({x} {y})">', *panel(rows), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def panel(rows: list[Result]) -> Iterator[str]:
    """Each pair of bars has its own scale: reading is many times faster than writing."""
    first = rows[0]
    yield f'<text class="title" y="14">{escape(first.model)}, tokens a second</text>'
    yield f'<text class="hearth" y="36">■ Hearth {escape(first.quantization)}</text>'
    yield f'<text class="peer" x="110" y="36">■ {escape(first.notes["peer"])}</text>'
    for number, result in enumerate(rows):
        top = TITLE_HEIGHT + number * ROW_HEIGHT
        rates = {series: result.median(series) for series in ("hearth", "peer")}
        yield f'<text y="{top + 19}">{escape(result.case)}</text>'
        for y, (series, rate) in zip((top, top + 16), rates.items(), strict=True):
            length = round(BAR_WIDTH * rate / max(rates.values()))
            yield f'<rect class="{series}" x="{LABEL_WIDTH}" y="{y}" width="{length}" height="14"/>'
            x = LABEL_WIDTH + length + 5
            yield f'<text class="value" x="{x}" y="{y + 11}">{rate:.0f}</text>'
        ratio = median(result.ratios("hearth", "peer"))
        yield f'<text class="ratio" x="{PANEL_WIDTH - 30}" y="{top + 20}">{ratio:.1f}×</text>'
