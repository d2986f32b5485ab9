"""A model's form for a page of our own, where no ModelAdmin chooses the widgets."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from unfold import widgets

from chatapp.panel import audit
from chatapp.panel.pages import ask

_UNFOLDS: dict[type, Any] = {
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


def edit(request: HttpRequest, form: PageForm, title: str, action: str, back: str) -> HttpResponse:
    """Show the form, or save it and go back. The audit log gets its changed fields' labels."""
    if not form.is_valid():
        return ask(request, title, "Save", form=form, back=back)
    changes = "; ".join(str(form[name].label) for name in form.changed_data)
    with transaction.atomic():
        audit.record(request.user, action, form.save(), changes)
    return HttpResponseRedirect(back)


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
