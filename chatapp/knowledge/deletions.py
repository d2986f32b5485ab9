"""Struck text as a model is shown it.

A small model reads "~~not~~ allowed" as "not allowed", whatever it is told of the marks. It gets
right a line that says what stands, and then what stood before.
"""

from retrieval.reading.marks import STRUCK, standing

_WORDS_AROUND = 8


def spelt_out(text: str) -> str:
    return "\n".join(map(_line, text.split("\n"))) if "~~" in text else text


def _line(line: str) -> str:
    if not (found := list(STRUCK.finditer(line))):
        return line
    before = line[: found[0].start()].split(" ")[-_WORDS_AROUND:]
    after = line[found[-1].end() :].split(" ")[:_WORDS_AROUND]
    changed = STRUCK.sub(r" \1 ", line[found[0].start() : found[-1].end()])
    earlier = " ".join(" ".join([*before, changed, *after]).split())
    return f'{standing(line)} [An earlier version, now void, said: "{earlier}"]'.lstrip(" ")
