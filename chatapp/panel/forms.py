"""A model's form for a page of our own, where no ModelAdmin chooses the widgets."""

from typing import Any

from django import forms
from unfold import widgets

_UNFOLDS = {
    forms.CheckboxInput: widgets.UnfoldBooleanSwitchWidget,
    forms.NumberInput: widgets.UnfoldAdminDecimalFieldWidget,
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.Textarea: widgets.UnfoldAdminTextareaWidget,
    forms.TextInput: widgets.UnfoldAdminTextInputWidget,
}


class PageForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():
            if widget := _UNFOLDS.get(type(plain := field.widget)):
                field.widget = widget(attrs=plain.attrs)
                if isinstance(plain, forms.Select):
                    field.widget.choices = plain.choices

    @property
    def changes(self) -> str:
        """For the audit log: the fields that changed, without their values."""
        return "; ".join(str(self[name].label) for name in self.changed_data)


def secret_field(label: str, help_text: str) -> forms.RegexField:
    """Its value is never put back into a page."""
    return forms.RegexField(
        r"^[!-~]+\Z",
        label=label,
        help_text=help_text,
        required=False,
        strip=True,
        max_length=4000,
        error_messages={"invalid": "It cannot hold spaces or letters outside ASCII."},
        widget=widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
    )
