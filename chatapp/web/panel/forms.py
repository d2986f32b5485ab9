"""A model's form for a page of our own, where no ModelAdmin chooses the widgets."""

from typing import Any

import httpx
from django import forms
from django.contrib import messages
from django.core.validators import RegexValidator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from unfold import widgets

from chatapp.accounts import audit
from chatapp.web.panel.changes import changes_in
from chatapp.web.panel.pages import ask, may_save
from chatapp.web.panel.secret_fields import SecretField

_UNFOLDS: dict[type, Any] = {
    forms.CheckboxInput: widgets.UnfoldBooleanSwitchWidget,
    forms.EmailInput: widgets.UnfoldAdminEmailInputWidget,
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
    if not may_save(request, form):
        return ask(request, title, "Save", form=form, back=back)
    with transaction.atomic():
        changes = "; ".join(changes_in(form)) or "Nothing changed"
        audit.record(request.user, action, form.save(), changes)
    messages.success(request, "Saved.")
    return HttpResponseRedirect(back)


def secret_field(label: str, help_text: str) -> SecretField:
    """For a secret that goes into a header or an address."""
    fits = RegexValidator(r"^[!-~]+\Z", "It cannot hold spaces or letters outside ASCII.")
    return SecretField(label=label, help_text=help_text, validators=[fits])


def web_address(text: str) -> httpx.URL:
    """Django's URLField would refuse a name without a dot, as hosts on a team's network have."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise forms.ValidationError("Give an address that starts with http:// or https://.")
    return url
