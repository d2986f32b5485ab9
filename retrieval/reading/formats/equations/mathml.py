"""MathML, the equations of web pages, books and OpenDocument, as LaTeX.

It is recast as Office Math, so that one equation reads the same from every format.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

from lxml import etree

from retrieval.reading.formats.equations import omml
from retrieval.reading.formats.package import Element, name_of

Nodes = list[Element]

_UNSHOWN = ("annotation", "annotation-xml", "mphantom", "none")
# An invisible times or plus is all that parts two figures.
_SPACES = re.compile("[\x00-\x1f\u2062-\u2064]")
_ACCENTS = {"ˆ": "^", "˜": "~", "˙": "\u0307", "¨": "\u0308", "ˇ": "\u030c", "˘": "\u0306"}
_LINES = set("¯‾―_\u0332\u0305")
_BRACES = set("⏞︷⏟︸")
_LARGE_OPERATORS = set("∑∏∐∫∬∭∮∯∰⋃⋂⋁⋀⨁⨂⨀⨄")


def latex(element: Element) -> str:
    """Of a `math` element, or of any within one, with or without its namespace."""
    return omml.latex(_node("oMath", _recast(element))) or element.get("alttext", "")


def _name(element: Element) -> str:
    return name_of(element).rpartition(":")[2]  # an HTML parser leaves the prefix on


def _recast(element: Element) -> Nodes:
    if (name := _name(element)) in _UNSHOWN:
        return []
    if name in ("mi", "mn", "mo", "mtext", "ms"):
        return [_token(element)]
    children = [child for child in element if _name(child)]
    if construct := _CONSTRUCTS.get(name):
        return construct(element, children)
    return _in_line(element)


def _in_line(element: Element) -> Nodes:
    nodes = [_run(element.text)] if (element.text or "").strip() else []
    for child in element:
        if nodes and _name(child) == "mi" and (_is_word(child) or _is_word(child.getprevious())):
            nodes.append(_run(" "))
        nodes += _recast(child) if _name(child) else []
        nodes += [_run(child.tail)] if (child.tail or "").strip() else []
    return nodes


def _is_word(element: Element | None) -> bool:
    return element is not None and _name(element) == "mi" and len(_sign(element)) > 1


def _node(name: str, children: Sequence[Element] = (), **options: str) -> Element:
    node = etree.Element(name)
    if options:
        listed = etree.SubElement(node, f"{name}Pr")
        for option, value in options.items():
            etree.SubElement(listed, option, val=value)
    node.extend(children)
    return node


def _run(text: str, **options: str) -> Element:
    run = _node("r", **options)
    etree.SubElement(run, "t").text = _SPACES.sub(" ", text)
    return run


def _token(token: Element) -> Element:
    glyphs = (each.get("alt", "") for each in token if _name(each) == "mglyph")
    text = "".join(chain(token.itertext(), glyphs))
    if _name(token) in ("mtext", "ms"):
        return _run(text, nor="1")
    return _run(text.strip(), sty="p", scr=token.get("mathvariant", ""))


def _made_of(name: str, *roles: str) -> Callable[[Element, Nodes], Nodes]:
    def construct(element: Element, children: Nodes) -> Nodes:
        has_no_bar = re.fullmatch(r"0+(\.0*)?[a-z]*", element.get("linethickness", ""))
        parts = [
            _node(role or roles[-1], [] if child is None else _recast(child))
            for role, child in zip_longest(roles, children)
        ]
        return [_node(name, parts, type="noBar" if has_no_bar else "")]

    return construct


def _stacked(element: Element, children: Nodes) -> Nodes:
    """Limits, accents, lines and braces are all written as something over or under a base."""
    if not children:
        return []
    sides = [side for side in ("under", "over") if side in _name(element)]
    base = _recast(children[0])
    scripts = list(zip(sides, children[1:], strict=False))
    if _sign(children[0]) in _LARGE_OPERATORS:
        limits = [_node("sub" if side == "under" else "sup", _recast(s)) for side, s in scripts]
        return [_node("sSubSup", [_node("e", base), *limits])]
    for side, script in scripts:
        sign, within = _sign(script), _node("e", base)
        place = "top" if side == "over" else "bot"
        is_accent = len(sign) == 1 and (
            sign in _ACCENTS or sign in "^~→" or unicodedata.combining(sign)
        )
        if sign in _LINES:
            base = [_node("bar", [within], pos=place)]
        elif sign in _BRACES:
            base = [_node("groupChr", [within], chr=sign, pos=place)]
        elif is_accent and side == "over":
            base = [_node("acc", [within], chr=_ACCENTS.get(sign, sign))]
        else:
            limit = _node("lim", _recast(script))
            base = [_node("limUpp" if side == "over" else "limLow", [within, limit])]
    return base


def _sign(element: Element) -> str:
    while len(element) == 1:
        element = element[0]
    return "" if len(element) else (element.text or "").strip()


def _multiscripts(_: Element, children: Nodes) -> Nodes:
    names = [*map(_name, children), "mprescripts"]
    divide = names.index("mprescripts")
    base = list(chain.from_iterable(map(_recast, children[:1])))
    for name, scripts in (("sSubSup", children[1:divide]), ("sPre", children[divide + 1 :])):
        if scripts:
            lower, upper = ([n for s in scripts[side::2] for n in _recast(s)] for side in (0, 1))
            base = [_node(name, [_node("e", base), _node("sub", lower), _node("sup", upper)])]
    return base


def _fenced(element: Element, children: Nodes) -> Nodes:
    separators = "".join(element.get("separators", ",").split())
    within: Nodes = []
    for index, child in enumerate(children):
        within += (
            [_run(separators[min(index, len(separators)) - 1])] if index and separators else []
        )
        within += _recast(child)
    ends = {"begChr": element.get("open", "("), "endChr": element.get("close", ")")}
    return [_node("d", [_node("e", within)], **ends)]


def _enclosed(element: Element, _: Nodes) -> Nodes:
    notation, within = element.get("notation", "longdiv"), [_node("e", _in_line(element))]
    if "strike" in notation:
        return [_node("borderBox", within, strikeH="1")]
    if "radical" in notation:
        return [_node("rad", within)]
    if notation in ("top", "bottom", "longdiv"):
        line = _node("bar", within, pos="bot" if notation == "bottom" else "top")
        return [_run(")"), line] if notation == "longdiv" else [line]
    return [_node("borderBox", within)]


def _table(_: Element, rows: Nodes) -> Nodes:
    cells = [list(row) if _name(row) in ("mtr", "mlabeledtr") else [row] for row in rows]
    lines = [[_node("e", _recast(cell)) for cell in row if _name(cell)] for row in cells]
    return [_node("m", [_node("mr", line) for line in lines])]


def _applied(_: Element, children: Nodes) -> Nodes:
    """Content MathML says what is meant, not how it looks: plus(x, 1)."""
    terms = [_recast(child) or [_run(_name(child))] for child in children]
    arguments = _node("d", [_node("e", term) for term in terms[1:]], sepChr=",")
    return [*chain.from_iterable(terms[:1]), arguments]


def _first(_: Element, children: Nodes) -> Nodes:
    return _recast(children[0]) if children else []


_CONSTRUCTS: dict[str, Callable[[Element, Nodes], Nodes]] = {
    "mfrac": _made_of("f", "num", "den"),
    "mroot": _made_of("rad", "e", "deg"),
    "msub": _made_of("sSub", "e", "sub"),
    "msup": _made_of("sSup", "e", "sup"),
    "msubsup": _made_of("sSubSup", "e", "sub", "sup"),
    "msqrt": lambda element, _: [_node("rad", [_node("e", _in_line(element))])],
    "mmultiscripts": _multiscripts,
    "mfenced": _fenced,
    "menclose": _enclosed,
    "maction": _first,
    "apply": _applied,
    **dict.fromkeys(("mspace", "sep"), lambda *_: [_run(" ")]),
    **dict.fromkeys(("munder", "mover", "munderover"), _stacked),
    **dict.fromkeys(("mtable", "mstack", "mlongdiv"), _table),
}
