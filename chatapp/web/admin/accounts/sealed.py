from typing import Any

from chatapp.accounts.sealing import seal
from chatapp.web.panel.secret_fields import SecretField


class SealedField(SecretField):
    """A secret that is stored sealed and never shown again. Left empty, it cleans to ""."""

    def __init__(self, **options: Any) -> None:
        help_text = "Stored encrypted and not shown again. Leave it empty to keep the saved one."
        super().__init__(help_text=help_text, **options)

    def clean(self, value: Any) -> str:
        return seal(super().clean(value))
