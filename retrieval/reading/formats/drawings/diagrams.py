"""SmartArt, whose points are stored in any order and joined by a list of connections."""

from collections import defaultdict

from retrieval.reading.formats.drawings.text import text_in
from retrieval.reading.formats.package import Element
from retrieval.reading.parts import Source

_DEEPEST = 8


def outline(model: Element, source: Source) -> str:
    """A line for each point, with a dash for each point that it lies under."""
    points = {point.get("modelId"): point for point in model.iterfind("{*}ptLst/{*}pt")}
    joins = [j for j in model.iterfind("{*}cxnLst/{*}cxn") if j.get("type", "parOf") == "parOf"]
    children: dict[str, list[str]] = defaultdict(list)
    for join in sorted(joins, key=lambda join: int(join.get("srcOrd", 0))):
        # The line that leads to a point, and the arrow after it, may have text of their own.
        children[join.get("srcId")] += map(join.get, ("parTransId", "destId", "sibTransId"))
    roots = sorted(points, key=lambda key: points[key].get("type") != "doc")
    waiting = [(key, 0) for key in reversed(roots)]
    lines = []
    while waiting:
        key, depth = waiting.pop()
        if (point := points.pop(key, None)) is None:
            continue
        if text := text_in(point.find("{*}t"), source):
            lines.append("- " * min(depth, _DEEPEST) + " ".join(text.split()))
        below = depth + (point.get("type") != "doc")
        waiting += [(child, below) for child in reversed(children[key])]
    return "\n".join(lines)
