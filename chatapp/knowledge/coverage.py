"""How much of each file a model was shown. The model is told, and so is the person."""

from collections.abc import Sequence

from chatapp.conversations.values import Coverage
from chatapp.knowledge import sheets, sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.tokens import about
from retrieval.reading import omissions

_LISTED_RANGES = 8
_OF_ROWS = "The rows that are shown are too few for any sum, count or ranking."


def account(file: File, rows: Sequence[Source], *, is_exhausted: bool) -> Source:
    """Of one file, given those rows of it that the model gets.

    `is_exhausted`: all of it was taken, so what `rows` lack was withheld or unreadable.
    """
    is_queried = any(map(sources.is_result, rows))
    rows = [row for row in rows if row.kind != sources.QUERY]
    keys = {key for row in rows for key in row.data.get("passages", ())}
    has_notes = any(row.kind not in sources.VERBATIM for row in rows)
    passages = list(file.passages.values_list("pk", "page")) if keys else []
    pages = {page for key, page in passages if page and key in keys}
    in_part = pages.intersection(page for key, page in passages if key not in keys)
    is_whole = bool(keys) and all(key in keys for key, _ in passages)
    total = file.pages or 100
    if is_whole or not keys:
        read = total if is_whole else 0
    elif file.pages:
        read = len(pages)
    else:
        tokens = sum(about(row.text) for row in rows)
        share = len(keys) / len(passages) if has_notes else tokens / max(file.tokens, 1)
        read = min(max(round(100 * share), 1), 99)
    covered = Coverage(
        file_id=file.pk,
        unit="pages" if file.pages else "percent",
        read=read,
        total=total,
        partly=len(in_part),
        in_parts=has_notes,
        totals=is_queried,
        has_more=not (is_whole or is_exhausted),
    )
    text = _in_words(covered, sorted(pages), is_whole)
    if sheets.is_sheet(file) and keys and not (is_whole or has_notes):
        text = f"{text} {_OF_ROWS}"
    if is_queried and not keys:
        text = "you see the result of a query of its table."
    text = f"{text} {omissions.in_words(file.omissions)}".strip()
    return told(file, text, coverage=covered.model_dump())


def told(file: File, text: str, **data: object) -> Source:
    return Source(kind=sources.ACCOUNT, file=file, title=file.name, text=text, data=data)


def of(rows: Sequence[Source]) -> list[Coverage]:
    accounts = (row.data for row in rows if row.kind == sources.ACCOUNT)
    return [Coverage(**data["coverage"]) for data in accounts if "coverage" in data]


def _in_words(covered: Coverage, pages: Sequence[int], is_whole: bool) -> str:
    if is_whole:
        return "you have notes on all of it." if covered.in_parts else sources.SHOWN_WHOLE
    if covered.read == 0:
        return f"not shown ({covered.total} pages)." if covered.unit == "pages" else "not shown."
    if covered.unit == "percent":
        amount = f"about {covered.read}% of it"
    else:
        amount = f"{'parts of ' * bool(covered.partly)}{_listed(pages)} of its {covered.total}"
    return f"you {'have notes on' if covered.in_parts else 'see'} only {amount}."


def _listed(pages: Sequence[int]) -> str:
    held = set(pages)
    starts = [page for page in pages if page - 1 not in held]
    ends = [page for page in pages if page + 1 not in held]
    ranges = [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)]
    if len(ranges) > _LISTED_RANGES:
        return f"{len(pages)} pages"
    return f"{'page' if len(pages) == 1 else 'pages'} {', '.join(ranges)}"
