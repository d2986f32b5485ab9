"""A model's form for a page of our own, where no ModelAdmin chooses the widgets."""

from typing import Any

import httpx
from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from unfold import widgets

from chatapp.panel import audit
from chatapp.panel.pages import ask, changes_in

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
    """Show the form, or save it and go back. The audit log gets what has changed."""
    if not form.is_valid():
        return ask(request, title, "Save", form=form, back=back)
    with transaction.atomic():
        audit.record(request.user, action, form.save(), "; ".join(changes_in(form)))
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


def web_address(text: str) -> httpx.URL:
    """Django's URLField would refuse a name without a dot, as hosts on a team's network have."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise forms.ValidationError("Give an address that starts with http:// or https://.")
    return url
