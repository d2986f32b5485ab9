"""Noticing that what a form shows was changed by someone else while it was open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.text import capfirst

from chatapp.web.panel import changes


@dataclass(frozen=True)
class Snapshot:
    """What is stored. The page carries its digests, in the field `seen`."""

    words: dict[str, str]  # for each field, by the digest of its value
    digests: dict[str, str]  # by the field's name
    rows: dict[str, set[str]]  # the ids in each inline, by its prefix

    def __str__(self) -> str:
        return " ".join(self.words)

    def objection(self, request: HttpRequest, sent: forms.BaseForm | None = None) -> str | None:
        """The page that says this carries the new digests, so a second Save goes through.

        A field that `sent` leaves as it is stored overwrites nothing, as when Save is repeated.
        """
        seen = request.POST.get("seen", str(self)).split()
        if sent:
            seen += [each for name, each in self.digests.items() if name not in sent.changed_data]
        changed = "; ".join(words for digest, words in self.words.items() if digest not in seen)
        has_lost_a_row = any(_lacks(request.POST, *inline) for inline in self.rows.items())
        if not (changed or has_lost_a_row):
            return None
        return format_html(
            "Nothing was saved, because this was changed while you had it open. {}{} "
            '<a class="underline" href="{}">start from the new version</a>.',
            f"It now has {changed}. " if changed else "",
            "A row below has been removed, so"
            if has_lost_a_row
            else "Save again to replace that with what is below, or",
            request.get_full_path(),
        )


def snapshot(form: forms.BaseForm, inlines: Sequence[Any] = ()) -> Snapshot:
    fields = changes.stored_fields(form)
    digests = {field.name: _digest(field.name, changes.stored(field)) for field in fields}
    words = {digests[field.name]: changes.shown(field) for field in fields}
    for rows in inlines:
        editable = [row for row in rows.initial_forms if changes.stored_fields(row)]
        values = [[changes.stored(each) for each in changes.stored_fields(row)] for row in editable]
        listed = ", ".join(f"{row.instance} ({changes.summary(row)})" for row in editable)
        label = capfirst(rows.model._meta.verbose_name_plural)
        words[_digest(rows.prefix, values)] = f"{label}: {listed or 'none'}"
    ids = {rows.prefix: {str(row.instance.pk) for row in rows.initial_forms} for rows in inlines}
    return Snapshot(words, digests, ids)


def _lacks(sent: QueryDict, prefix: str, stored: set[str]) -> bool:
    """Whether the form has more old rows than it can name among the stored ones."""
    count = sent.get(f"{prefix}-INITIAL_FORMS", "")
    named = {pk for key, pk in sent.items() if key.startswith(f"{prefix}-") and key.endswith("-id")}
    return count.isdecimal() and len(named & stored) < int(count[:9])


def _digest(name: str, value: object) -> str:
    return salted_hmac("hearth.stale", f"{name} {value!r}", algorithm="sha256").hexdigest()[:16]
