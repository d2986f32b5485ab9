"""Excel plots no hidden cell, but other programs cache their values in the chart all the same."""

from collections.abc import Mapping

from retrieval.reading.formats.package import Element
from retrieval.reading.formats.sheets.areas import Area, area_of
from retrieval.reading.formats.sheets.sheet import Sheet


def without_hidden_cells(chart: Element, sheets: Mapping[str, Sheet]) -> Element:
    if chart.find("{*}chart/{*}plotVisOnly[@val='0']") is not None:
        return chart
    for reference in list(chart.iter("{*}numRef", "{*}strRef")):
        name, _, cells = reference.findtext("{*}f", "").rpartition("!")
        if not (sheet := sheets.get(name.strip("'").replace("''", "'"))):
            continue
        top, bottom, left, right = area_of(cells)
        count = reference.find("*/{*}ptCount")
        # A shorter cache has closed up over them already.
        if count is None or count.get("val") != str((bottom - top + 1) * (right - left + 1)):
            continue
        for point in reference.findall("*/{*}pt"):
            down, across = divmod(int(point.get("idx", 0)), right - left + 1)
            if sheet.hides(Area(top + down, top + down, left + across, left + across)):
                point.getparent().remove(point)
    return chart
