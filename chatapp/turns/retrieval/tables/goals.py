"""Where a query strays from the goal that the model has just stated, which is more often right."""

from collections.abc import Sequence

from retrieval.tables.querying.language import Query, names
from retrieval.tables.schema import Table
from retrieval.terms import terms


def objection(table: Table, query: Query, goal: str, said: Sequence[str]) -> str:
    """`said` is the chat's last messages."""
    unasked = _unasked(query, _words(" ".join([goal, *said])))
    return unasked or _unused(table, query, _words(f"{goal} {said[-1]}"))


def _unasked(query: Query, words: set[str]) -> str:
    """One filter of several, of which neither the column nor the value was mentioned."""
    for each in query.where if query.where[1:] else ():
        if words.isdisjoint(_words(f"{each.term.text} {each.value}")):
            return f"I did not mention {each.text}. Keep a filter only if I asked for it."
    return ""


def _unused(table: Table, query: Query, words: set[str]) -> str:
    """A ranking of figures alone, although the goal or the message names a column of labels."""
    kinds = [table.columns[index].type for term in query.terms for index in term.columns]
    if not (query.order and query.select) or {*kinds} != {"number"}:
        return ""
    filtered = {each.term.column for each in query.where}
    for index, (name, column) in enumerate(zip(names(table), table.columns, strict=True)):
        if column.type == "text" and index not in filtered and set() < _words(name) <= words:
            return f"This ranks no {name}. For that, select {name} first."
    return ""


def _words(text: str) -> set[str]:
    return set(terms(text.replace("_", " ")))
