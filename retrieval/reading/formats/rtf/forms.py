"""The tick boxes and drop-down lists of an RTF form."""

from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.rtf.groups import Group, Word

_TICK_BOX, _DROP_DOWN = 1, 2
_UNCHANGED = 25  # as a result, it says that the default holds


def translate(form: Group, field: Element, codec: str) -> None:
    words, entries = {}, []
    for item in form.descendants():
        if isinstance(item, Word):
            words[item.name] = item.value or 0
        elif isinstance(item, Group) and item.name == "ffl":
            entries.append(item.text(codec))
    result = words.get("ffres", _UNCHANGED)
    result = words.get("ffdefres", 0) if result == _UNCHANGED else result
    if words.get("fftype") == _TICK_BOX:
        add(field, "ffData/checkBox/checked", val=result)
    elif words.get("fftype") == _DROP_DOWN:
        choices = add(field, "ffData/ddList")
        add(choices, "result", val=result)
        for entry in entries:
            add(choices, "listEntry", val=entry)
