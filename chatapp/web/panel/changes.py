"""What a form holds and what it changes, in words. They hold no secret and no long text."""

from collections import Counter
from typing import Any

from django import forms
from django.db.models import Model
from django.utils.text import capfirst

from chatapp.accounts.differences import difference, in_words
from chatapp.base.text import counted
from chatapp.web.panel.secret_fields import SecretField

# Text areas that list names. Any other may hold a prompt, or words that are to stay private.
_LISTS = {"automatic_models", "other_tools", "private_addresses"}
_UNTOLD = "username"  # At some mail services it is the API key.


def changes_in(form: forms.BaseForm, but: str = "") -> list[str]:
    """Of a valid form."""
    names = [name for name in form.changed_data if name != but]
    found = (_change(form[name], form.cleaned_data.get(name)) for name in names)
    return [change for change in found if change]


def changes_in_rows(rows: Any) -> list[str]:
    """Of a valid inline formset."""
    found, kind = [], capfirst(rows.model._meta.verbose_name)
    for row in rows:
        if row in rows.deleted_forms:
            if row in rows.initial_forms:
                found.append(f"{kind} removed ({summary(row)})")
        elif changes := ", ".join(changes_in(row)):
            name = row.instance if row in rows.initial_forms else "added"
            found.append(f"{kind} {name} ({changes})")
    return found


def stored_fields(form: forms.BaseForm) -> list[forms.BoundField]:
    """Without a row's id and its box for deleting."""
    return [field for field in form.visible_fields() if field.name != "DELETE"]


def stored(field: forms.BoundField) -> object:
    """The value that the form began with, with names in place of ids."""
    return _plain(field, field.initial)


def shown(field: forms.BoundField) -> str:
    """`stored`, as far as it may be told."""
    if _is_secret(field):
        return f"{field.label}: {'set' if field.initial else 'none'}"
    if _is_private(field):
        return f"{field.label}: {counted(_lines(field.initial).total(), 'line')}"
    return f"{field.label}: {in_words(stored(field))}"


def summary(form: forms.BaseForm, between: str = ", ") -> str:
    return between.join(shown(field) for field in stored_fields(form) if field.initial)


def _change(field: forms.BoundField, value: object) -> str:
    if _is_secret(field):
        return f"{field.label}: {'a new one was entered' if value else 'cleared'}"
    if _is_private(field):
        old, new = _lines(field.initial), _lines(value)
        added, removed = (new - old).total(), (old - new).total()
        counts = f"{field.label}: {counted(added, 'line')} added, {removed} removed"
        return counts if added or removed else ""
    if isinstance(field.field, forms.MultipleChoiceField):  # A form may clean them into one text.
        value = field.data
    return difference(str(field.label), stored(field), _plain(field, value))


def _is_secret(field: forms.BoundField) -> bool:
    return isinstance(field.field, SecretField) or field.name == _UNTOLD


def _is_private(field: forms.BoundField) -> bool:
    return isinstance(field.field.widget, forms.Textarea) and field.name not in _LISTS


def _plain(field: forms.BoundField, value: Any) -> object:
    kind = field.field
    if isinstance(kind, forms.ModelMultipleChoiceField):
        return sorted(_name(kind, each) for each in value or ())
    if isinstance(kind, forms.ModelChoiceField):
        return _name(kind, value) if value else None
    if isinstance(kind, forms.MultipleChoiceField):
        return sorted(map(str, value or ()))
    if isinstance(kind.widget, forms.Textarea):
        return str(value or "").splitlines()
    return value


def _name(kind: Any, value: object) -> str:
    if not isinstance(value, Model):
        value = kind.queryset.model._base_manager.filter(pk=value).first()
    return str(value)


def _lines(text: object) -> Counter[str]:
    return Counter(filter(None, map(str.strip, str(text or "").splitlines())))
