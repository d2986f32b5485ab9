"""Most fields store what they show. These few are drawn from their code or their form's data."""

import re
from collections.abc import Iterator

from retrieval.reading import marks
from retrieval.reading.formats.package import Element, attribute
from retrieval.reading.formats.word.styles import child, is_on, setting, whole
from retrieval.reading.symbols import UNKNOWN, from_font

_SYMBOL = re.compile(r"0[xX]([0-9a-fA-F]{1,4})\b|(\d{1,5})\b")
_FONT = re.compile(r'\\f\s*(?:"([^"]*)"|(\S+))')
_RUBY = re.compile(r"\\o(?:\\a\w)?\(\\s\\up ?\d+\(([^()]*)\)[,;]([^()]*)\)\s*$")
_EQ_OPTIONS = re.compile(r'\\\* ?("[^"]*"|\S+)')
_EQ_TOKEN = re.compile(r"((?:\\[a-zA-Z]+(?:\\[^a-zA-Z\s])? ?-?\d* ?)+)\(|\\(.)|(.)", re.DOTALL)
# \h only moves a sequence on.
_COUNTER = re.compile(r"\s*(AUTONUM|LISTNUM|SEQ (?!.*\\h))", re.IGNORECASE)
_DEEPEST_EQ = 30


def drawn(code: str, form: Element | None) -> str | None:
    """None for a field that shows its stored result. `form` is its `ffData`."""
    if (box := child(form, "checkBox")) is not None:
        state = "default" if child(box, "checked") is None else "checked"
        return marks.tick_box(is_on(box, state))
    if (choices := child(form, "ddList")) is not None:
        entries = [attribute(each, "val") or "" for each in choices.iterfind("{*}listEntry")]
        chosen = whole(setting(choices, "result") or setting(choices, "default"))
        return "".join(entries[chosen : chosen + 1])
    name, _, rest = code.strip().partition(" ")
    match name.upper():
        case "FORMCHECKBOX":  # LibreOffice saves one in RTF without its state
            return UNKNOWN
        case "SYMBOL":
            return _symbol(rest.strip())
        case "MACROBUTTON" | "GOTOBUTTON":
            return rest.strip().partition(" ")[2]
        case "EQ":
            return _equation(_EQ_OPTIONS.sub("", rest))
    return None


def is_counter(code: str) -> bool:
    """Its number is worked out as the file opens, and may not be stored."""
    return bool(_COUNTER.match(code))


def _symbol(code: str) -> str:
    if not (found := _SYMBOL.match(code)):
        return code.strip('"')[:1]
    number = int(found[1], 16) if found[1] else int(found[2])
    sign = bytes([number]).decode("cp1252", "replace") if number < 256 else chr(number)
    font = _FONT.search(code)
    return from_font(font and (font[1] or font[2]), sign)


def _equation(code: str) -> str:
    """The equations of early Word, in which it also keeps phonetic guides."""
    if ruby := _RUBY.search(code):
        return f"{ruby[2]}({ruby[1]})"
    return marks.equation(",".join(_arguments(_EQ_TOKEN.finditer(code), 0)))


def _arguments(tokens: Iterator[re.Match[str]], depth: int) -> list[str]:
    arguments: list[list[str]] = [[]]
    brackets = 0
    for token in tokens:
        switches, escaped, sign = token.groups()
        if switches and depth < _DEEPEST_EQ:
            arguments[-1].append(_construct(switches.lower(), _arguments(tokens, depth + 1)))
        elif sign == ")" and depth and not brackets:
            break
        elif sign in (",", ";") and depth and not brackets:
            arguments.append([])
        else:
            brackets += (sign == "(") - (sign == ")")
            arguments[-1].append(escaped or sign or UNKNOWN)
    return ["".join(each) for each in arguments]


def _construct(switches: str, arguments: list[str]) -> str:
    match switches[1], arguments:
        case "f", [above, below]:
            return rf"\frac{{{above}}}{{{below}}}"
        case "r", [*degree, base]:
            return r"\sqrt" + "".join(f"[{each}]" for each in degree if each) + f"{{{base}}}"
        case "s", [script]:
            return ("_" if r"\do" in switches else "^") + f"{{{script}}}"
        case "s", [above, below]:
            return f"^{{{above}}}_{{{below}}}"
        case "i", [start, end, term]:
            operator = "sum" if r"\su" in switches else "prod" if r"\pr" in switches else "int"
            return f"\\{operator}_{{{start}}}^{{{end}}}{{{term}}}"
        case "b", _:
            return f"({','.join(arguments)})"
        case "x", [within]:
            return ("\\overline" if r"\to" in switches else "\\boxed") + f"{{{within}}}"
    return ", ".join(arguments)
