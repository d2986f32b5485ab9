"""Office Math, the equations of Word, PowerPoint and Excel, as LaTeX.

Signs such as α and ≤ stay in Unicode, which LaTeX engines accept and a search can find.
"""

import re
from collections.abc import Callable

from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.symbols import from_font

_OFF = ("0", "false", "off")
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "{}%#$&_"}
    | {"\\": r"\backslash ", "~": r"\sim ", "^": r"\hat{}", "\u2061": "", "\u2062": ""}
)
_OPERATORS = {
    "∑": "sum", "∏": "prod", "∐": "coprod", "∫": "int", "∬": "iint", "∭": "iiint", "∮": "oint",
    "∯": "oiint", "∰": "oiiint", "⋃": "bigcup", "⋂": "bigcap", "⋁": "bigvee", "⋀": "bigwedge",
    "⨁": "bigoplus", "⨂": "bigotimes", "⨀": "bigodot", "⨄": "biguplus",
}  # fmt: skip
_ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar",
    "\u0305": "bar", "\u0306": "breve", "\u0307": "dot", "\u0308": "ddot", "\u030a": "mathring",
    "\u030c": "check", "\u20d6": "overleftarrow", "\u20d7": "vec", "\u20db": "dddot",
    "\u20e1": "overleftrightarrow", "^": "hat", "~": "tilde", "¯": "bar", "→": "vec",
}  # fmt: skip
_BRACES = {"⏞": "overbrace", "︷": "overbrace", "⏟": "underbrace", "︸": "underbrace"}
_FENCES = {
    "": ".", "{": r"\{", "}": r"\}", "⟨": r"\langle ", "⟩": r"\rangle ", "\u2329": r"\langle ",
    "\u232a": r"\rangle ", "‖": r"\|", "⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ",
    "⌉": r"\rceil ",
}  # fmt: skip
_ALPHABETS = {
    "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak", "sans-serif": "mathsf",
    "monospace": "mathtt",
}  # fmt: skip
_FUNCTIONS = set(
    "sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan log ln lg exp lim max min "
    "sup inf det dim gcd arg deg ker".split()
)
_ATOM = re.compile(r"[\w.,]*|\\[a-zA-Z]+ ?|.")


def latex(element: Element) -> str:
    """Of an `oMath`, an `oMathPara`, or any element around or within one."""
    return " ".join(_written(element).split())


def _written(element: Element) -> str:
    name = name_of(element)
    if name.endswith("Pr") or name in ("moveFrom", "Fallback"):
        return ""
    if construct := _CONSTRUCTS.get(name):
        written = construct(element)
        is_deleted = element.find("{*}*/{*}ctrlPr/{*}del") is not None
        return _cancelled(written) if is_deleted else written
    return _content(element)


def _content(element: Element) -> str:
    return "".join(map(_written, element))


def _part(element: Element, name: str) -> str:
    return "".join(_parts(element, name))


def _parts(element: Element, name: str) -> list[str]:
    return [_content(child) for child in element.iterfind("{*}" + name)]


def _option(element: Element, name: str, default: str = "") -> str:
    found = element.find(f"{{*}}{name_of(element)}Pr/{{*}}{name}")
    if found is None:
        return default
    value = attribute(found, "val")
    return str(found.get("val", default)) if value is None else value


def _is_on(element: Element, name: str) -> bool:
    found = element.find(f"{{*}}{name_of(element)}Pr/{{*}}{name}")
    return found is not None and attribute(found, "val") not in _OFF


def _run(run: Element) -> str:
    # A tracked change lies within the run here, with the run's own children inside it.
    if (change := next(run.iterchildren("{*}ins", "{*}del", "{*}moveTo"), None)) is not None:
        return _cancelled(_run(change)) if name_of(change) == "del" else _run(change)
    font = attribute(run.find("{*}rPr/{*}rFonts"), "ascii")
    text = "".join(
        from_font(attribute(each, "font"), chr(int(attribute(each, "char") or "FFFD", 16)))
        if name_of(each) == "sym"
        else from_font(font, each.text or "")
        for each in run.iterchildren("{*}t", "{*}delText", "{*}sym")
    )
    written = text.translate(_ESCAPES)
    if next(run.iterancestors("{*}eqArr"), None) is not None:
        written = written.replace(r"\&", "&")  # there it marks where the lines align
    if text in _FUNCTIONS and (_option(run, "sty") == "p" or _is_within_name(run)):
        written = f"\\{text} "
    elif _is_on(run, "nor") and text.strip():
        written = rf"\text{{{written}}}"
    elif alphabet := _ALPHABETS.get(_option(run, "scr")):
        written = f"\\{alphabet}{{{written}}}"
    return _cancelled(written) if _is_on(run, "strike") or _is_on(run, "dstrike") else written


def _is_within_name(run: Element) -> bool:
    return next(run.iterancestors("{*}fName"), None) is not None


def _cancelled(written: str) -> str:
    return rf"\cancel{{{written}}}" if written.strip() else written


def _base(element: Element) -> str:
    base = _part(element, "e")
    is_atom = base and _ATOM.fullmatch(base) and "_" not in base
    return base if is_atom or base.endswith(r"\right)") else f"{{{base}}}"


def _scripts(element: Element) -> str:
    return "".join(
        f"{sign}{{{script}}}"
        for sign, name in (("_", "sub"), ("^", "sup"))
        if (script := _part(element, name)) and not _is_on(element, f"{name}Hide")
    )


def _fraction(element: Element) -> str:
    above, below = _part(element, "num"), _part(element, "den")
    if _option(element, "type") == "noBar":
        return rf"{{{above} \atop {below}}}"
    return rf"\frac{{{above}}}{{{below}}}"


def _root(element: Element) -> str:
    degree = "" if _is_on(element, "degHide") else _part(element, "deg")
    return r"\sqrt" + (f"[{degree}]" if degree else "") + f"{{{_part(element, 'e')}}}"


def _operator(element: Element) -> str:
    sign = _option(element, "chr", "∫")
    operator = f"\\{_OPERATORS[sign]}" if sign in _OPERATORS else sign
    return f"{operator}{_scripts(element)}{{{_part(element, 'e')}}}"


def _fenced(element: Element) -> str:
    left, right = _option(element, "begChr", "("), _option(element, "endChr", ")")
    within = _option(element, "sepChr", "|").translate(_ESCAPES).join(_parts(element, "e"))
    return rf"\left{_FENCES.get(left, left)}{within}\right{_FENCES.get(right, right)}"


def _accent(element: Element) -> str:
    sign, base = _option(element, "chr", "\u0302"), _part(element, "e")
    command = _ACCENTS.get(sign, f"overset{{{sign}}}")
    return f"\\{command}{{{base}}}"


def _bar(element: Element) -> str:
    side = "over" if _option(element, "pos") == "top" else "under"
    return f"\\{side}line{{{_part(element, 'e')}}}"


def _brace(element: Element) -> str:
    sign = _option(element, "chr", "⏟")
    side = "over" if _option(element, "pos") == "top" else "under"
    command = _BRACES.get(sign, f"{side}set{{{sign}}}")
    return f"\\{command}{{{_part(element, 'e')}}}"


def _limit(element: Element) -> str:
    base, limit = _part(element, "e"), _part(element, "lim")
    side, sign = ("under", "_") if name_of(element) == "limLow" else ("over", "^")
    if base.strip("\\ ") in _FUNCTIONS or base.startswith(f"\\{side}brace"):
        return f"{base.rstrip()}{sign}{{{limit}}}"
    return f"\\{side}set{{{limit}}}{{{base}}}"


def _box(element: Element) -> str:
    within = _part(element, "e")
    if any(_is_on(element, f"strike{way}") for way in ("H", "V", "BLTR", "TLBR")):
        return _cancelled(within)
    return rf"\boxed{{{within}}}"


def _phantom(element: Element) -> str:
    within = _part(element, "e")
    return rf"\phantom{{{within}}}" if _option(element, "show") in _OFF else within


def _lines(environment: str, lines: list[str]) -> str:
    return rf"\begin{{{environment}}} " + r" \\ ".join(lines) + rf" \end{{{environment}}}"


def _matrix(element: Element) -> str:
    return _lines("matrix", [" & ".join(_parts(row, "e")) for row in element.iterfind("{*}mr")])


_CONSTRUCTS: dict[str, Callable[[Element], str]] = {
    "r": _run,
    "f": _fraction,
    "rad": _root,
    "nary": _operator,
    "d": _fenced,
    "acc": _accent,
    "bar": _bar,
    "groupChr": _brace,
    "limLow": _limit,
    "limUpp": _limit,
    "borderBox": _box,
    "phant": _phantom,
    "m": _matrix,
    "eqArr": lambda element: _lines("aligned", _parts(element, "e")),
    "func": lambda element: f"{_part(element, 'fName').rstrip()}{{{_part(element, 'e')}}}",
    "sPre": lambda element: "{}" + _scripts(element) + _base(element),
    "del": lambda element: _cancelled(_content(element)),
    "oMathPara": lambda element: r" \\ ".join(filter(None, map(_written, element))),
    **dict.fromkeys(("sSub", "sSup", "sSubSup"), lambda each: _base(each) + _scripts(each)),
}
