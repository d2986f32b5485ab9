from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminPasswordWidget

from chatapp.accounts.sealing import seal


class SealedField(forms.CharField):
    """A secret that is stored sealed and never shown again. Left empty, it cleans to ""."""

    def __init__(self, **options: Any) -> None:
        widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
        help_text = "Stored encrypted and not shown again. Leave it empty to keep the saved one."
        super().__init__(
            required=False, max_length=4000, widget=widget, help_text=help_text, **options
        )

    def clean(self, value: Any) -> str:
        return seal(super().clean(value))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)
