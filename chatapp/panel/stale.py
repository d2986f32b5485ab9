"""Noticing that what a form shows was changed by someone else while it was open."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.text import capfirst

from chatapp.panel import changes


@dataclass(frozen=True)
class Snapshot:
    """What is stored. The page carries its digests, in the field `seen`."""

    words: dict[str, str]  # for each field, by the digest of its value

    def __str__(self) -> str:
        return " ".join(self.words)

    def objection(self, request: HttpRequest) -> str | None:
        """The page that says this carries the new digests, so a second Save goes through."""
        seen = request.POST.get("seen", str(self)).split()
        if not (changed := [words for digest, words in self.words.items() if digest not in seen]):
            return None
        return format_html(
            "Nothing was saved, because this was changed while you had it open. It now has {}. "
            'Save again to replace that with what is below, or <a class="underline" href="{}">'
            "start from the new version</a>.",
            "; ".join(changed),
            request.get_full_path(),
        )


def snapshot(form: forms.BaseForm, inlines: Iterable[Any] = ()) -> Snapshot:
    words = {
        _digest(field.name, changes.stored(field)): changes.shown(field)
        for field in changes.stored_fields(form)
    }
    for rows in inlines:
        editable = [row for row in rows.initial_forms if changes.stored_fields(row)]
        values = [[changes.stored(each) for each in changes.stored_fields(row)] for row in editable]
        listed = ", ".join(f"{row.instance} ({changes.summary(row)})" for row in editable)
        label = capfirst(rows.model._meta.verbose_name_plural)
        words[_digest(rows.prefix, values)] = f"{label}: {listed or 'none'}"
    return Snapshot(words)


def _digest(name: str, value: object) -> str:
    return salted_hmac("hearth.stale", f"{name} {value!r}", algorithm="sha256").hexdigest()[:16]
