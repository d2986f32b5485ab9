"""LibreOffice exports a tracked change as marks around its text, which may span paragraphs."""

from collections import defaultdict
from typing import Any

from lxml import etree

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_SHORTEST_MOVE = 20  # characters


def deletions(root: Any) -> dict[str, bool]:
    """By the id of each: whether it is the old place of moved text, which is inserted elsewhere."""
    regions = root.iterfind(".//{*}changed-region")
    kinds = {region.get(_XML_ID): {etree.QName(c).localname for c in region} for region in regions}
    texts: dict[str, str] = defaultdict(str)
    within: set[str] = set()
    for event, element in etree.iterwalk(root, ("start", "end")) if kinds else ():
        if event == "start":
            follow(element, within)
        for change in within:
            texts[change] += "".join(
                ((element.text if event == "start" else element.tail) or "").split()
            )
    inserted = "".join(texts[change] for change in kinds if kinds[change] == {"insertion"})
    deleted = [change for change in kinds if "deletion" in kinds[change]]
    return {c: len(texts[c]) >= _SHORTEST_MOVE and texts[c] in inserted for c in deleted}


def follow(element: Any, within: set[str]) -> None:
    """Keeps the ids of the changes that are open."""
    change = next((value for key, value in element.items() if key.endswith("change-id")), "")
    if str(element.tag).endswith("change-start"):
        within.add(change)
    elif change:
        within.discard(change)
