"""Builds the elements that the Word reader takes."""

import re

from lxml import etree

from retrieval.reading.formats.package import Element

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def add(parent: Element | None, path: str, **attributes: object) -> Element:
    """A new element for each name of the path. The last gets the attributes, and is returned."""
    for name in path.split("/"):
        parent = etree.Element(name) if parent is None else etree.SubElement(parent, name)
    assert parent is not None
    for name, value in attributes.items():
        parent.set("{w}" + name, storable(str(value)))
    return parent


def storable(text: str) -> str:
    """RTF writes a character beyond the first 65,536 as its two halves."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_XML.sub(lambda found: " " if found[0].isspace() else "", text)
