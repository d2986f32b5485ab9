"""The paragraphs of a shape, with their numbers and what their formatting means."""

import re
from collections.abc import Iterator, Sequence

from retrieval.reading import marks
from retrieval.reading.formats.equations import omml
from retrieval.reading.formats.numbering import spell
from retrieval.reading.formats.package import Element, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.reading.symbols import UNKNOWN, from_font

_SYMBOL_CODES = re.compile("([\uf020-\uf0ff]+)")
_PRIVATE_CODE = re.compile("[\ue000-\uf8ff]")  # only its font knows what it draws
_ESCAPE = re.compile("_x(00[01][0-9A-F])_")
_TELLING_BULLETS = set("☐☑☒✓✔✗✘✕✖×🗸🗴🗵🗶🗷🗹")
_BULLETS = ("buNone", "buAutoNum", "buChar", "buBlip")
_COUNTING = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_AROUND = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "Minus": "{}-"}


def chosen(element: Element) -> Iterator[Element]:
    """Its children, with the newest form of whatever is stored in several."""
    for child in element:
        if name_of(child) != "AlternateContent":
            yield child
        elif (form := next(filter(len, child), None)) is not None:
            yield from chosen(form)


def text_in(body: Element | None, source: Source, inherited: Sequence[Element] = ()) -> str:
    if body is None:
        return ""
    styles = [*body.iterfind("{*}lstStyle"), *inherited]
    counts: dict[int, tuple[tuple[str, int], int]] = {}
    lines = []
    for paragraph in chosen(body):
        if name_of(paragraph) != "p":
            _count_unknown(paragraph, source)
            continue
        own = paragraph.findall("{*}pPr")[:1]
        level = min(int(own[0].get("lvl", 0)), 8) if own else 0
        above = [found for style in styles for found in style.iterfind(f"{{*}}lvl{level + 1}pPr")]
        defaults = [found for each in above for found in each.iterfind("{*}defRPr")]
        if (line := marks.joined(_runs(paragraph, defaults, source))).strip():
            lines.append(_label([*own, *above], level, counts) + line)
    return "\n".join(lines)


def in_font(font: str, stored: str, source: Source) -> str:
    """Counts the signs that it does not know."""
    text = _PRIVATE_CODE.sub(UNKNOWN, from_font(font, stored))
    if unknown := text.count(UNKNOWN) - stored.count(UNKNOWN):
        source.omit(Omitted.CHARACTER, unknown)
    return text


def telling_bullet(font: str, stored: str) -> str:
    """A tick, a cross or a box says something of its item, as a dot does not."""
    sign = from_font(font, stored)
    return f"{sign} " if sign in _TELLING_BULLETS else ""


def _label(
    lineage: Sequence[Element], level: int, counts: dict[int, tuple[tuple[str, int], int]]
) -> str:
    """A list counts on until its level has another scheme or start, or a higher level comes."""
    bullet = next((b for each in lineage for b in each if name_of(b) in _BULLETS), None)
    before = counts.get(level)
    for ended in [each for each in counts if each >= level]:
        del counts[ended]
    if bullet is None:
        return ""
    if name_of(bullet) != "buAutoNum":
        return telling_bullet(_font(lineage, "buFont"), bullet.get("char", ""))
    scheme, start = rule = bullet.get("type", ""), min(int(bullet.get("startAt", 1)), 32767)
    number = before[1] + 1 if before and before[0] == rule else start
    counts[level] = rule, number
    around = next((form for ending, form in _AROUND.items() if scheme.endswith(ending)), "{}")
    return around.format(spell(number, _COUNTING.get(scheme[:7], "decimal"))) + " "


def _runs(paragraph: Element, defaults: Sequence[Element], source: Source) -> Iterator[marks.Run]:
    for child in chosen(paragraph):
        match name_of(child):
            case "r" | "fld":
                yield _run(child, [*child.iterfind("{*}rPr"), *defaults], source)
            case "br":
                yield marks.Run("\n")
            case "m" | "oMathPara" | "oMath":
                formulas = [marks.equation(omml.latex(each)) for each in child.iter("{*}oMath")]
                yield marks.Run("\n".join(formulas or [marks.equation(omml.latex(child))]))
            case _:
                _count_unknown(child, source)


def _run(run: Element, lineage: Sequence[Element], source: Source) -> marks.Run:
    stored = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), run.findtext("{*}t") or "")
    if run.get("type") == "slidenum" and not stored.isdecimal():  # a layout's "‹#›"
        return marks.Run("")
    latin = _font(lineage, "latin")
    fonts = latin, _font(lineage, "sym") or latin
    pieces = _SYMBOL_CODES.split(stored)
    text = "".join(in_font(fonts[index % 2], piece, source) for index, piece in enumerate(pieces))
    baseline = _inherited(lineage, "baseline") or "0"
    shift = float(baseline.rstrip("%"))  # any at all also makes the text smaller
    script = marks.Script.RAISED if shift > 0 else marks.Script.LOWERED
    is_struck = _inherited(lineage, "strike") in ("sngStrike", "dblStrike")
    return marks.Run(text, script if shift else None, is_struck)


def _inherited(lineage: Sequence[Element], name: str) -> str:
    return next((value for each in lineage if (value := each.get(name))), "")


def _font(lineage: Sequence[Element], use: str) -> str:
    fonts = [font for each in lineage for font in each.iterfind(f"{{*}}{use}")]
    return _inherited(fonts, "typeface")


def _count_unknown(element: Element, source: Source) -> None:
    if name_of(element) and "".join(element.itertext()).strip():
        source.omit(Omitted.UNKNOWN)
