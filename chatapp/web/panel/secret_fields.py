"""The one field for a password, key or token that an admin types."""

from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminPasswordWidget

from chatapp.accounts.sealing import seal, unseal
from chatapp.base.errors import UnavailableError

_KEPT = "hearth-kept:"


class SecretField(forms.CharField):
    """A stored secret never comes back to the page. A typed one does, sealed, if the form does.

    So it outlasts a mistake in another field, and can still be replaced or cleared.
    """

    def __init__(self, **options: Any) -> None:
        widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"}, render_value=True)
        super().__init__(required=False, max_length=4000, widget=widget, **options)

    def to_python(self, value: Any) -> str | None:
        if _KEPT in (value or "") and not (value := _opened(value)):
            raise forms.ValidationError("Only a part of it was changed. Type all of it again.")
        return super().to_python(value)

    def bound_data(self, data: Any, initial: Any) -> str:
        typed = _opened(data) if _KEPT in (data or "") else data
        return _KEPT + seal(_KEPT + typed) if typed else ""

    def prepare_value(self, value: Any) -> str:
        return str(value) if str(value).startswith(_KEPT) else ""

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class SealedField(SecretField):
    """A secret that is stored sealed and never shown again. Left empty, it cleans to ""."""

    def __init__(self, **options: Any) -> None:
        help_text = "Stored encrypted and not shown again. Leave it empty to keep the saved one."
        super().__init__(help_text=help_text, **options)

    def clean(self, value: Any) -> str:
        return seal(super().clean(value))


def _opened(kept: str) -> str:
    """The mark inside keeps this from opening what was sealed for another purpose."""
    sealed = kept.removeprefix(_KEPT)
    # Base64 would skip what is typed after its padding.
    if not sealed.isascii() or "=" in sealed.rstrip("="):
        return ""
    try:
        text = unseal(sealed)
    except UnavailableError:
        return ""
    return text.removeprefix(_KEPT) if text.startswith(_KEPT) else ""
