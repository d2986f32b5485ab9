from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from unfold.decorators import display
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from chatapp.accounts import audit, keys
from chatapp.accounts.models import ApiKey, User
from chatapp.web.panel.pages import ReadOnlyAdmin, ask, render


class KeyForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.none(),
        label="Account",
        widget=UnfoldAdminSelectWidget,
        help_text="Yours, or a program's. A key reads its owner's chats, so it ends if someone "
        "signs in to that account. People make their own in Settings.",
    )
    name = forms.CharField(
        label="What it is for", max_length=200, widget=UnfoldAdminTextInputWidget
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None, initial={"user": request.user.pk})
        unattended = Q(password__startswith=UNUSABLE_PASSWORD_PREFIX, last_login=None)
        field: Any = self.fields["user"]
        field.queryset = User.objects.filter(Q(pk=request.user.pk) | unattended).order_by(
            "username"
        )


@admin.register(ApiKey)
class KeyAdmin(ReadOnlyAdmin):
    section = "People"
    icon = "key"
    position = 40
    intro = "Only a digest of each key is stored. To revoke keys, tick them and choose Revoke."
    ordering = ["-created_at"]
    list_display = ["user", "name", "ending", "status", "created_at", "last_used_at"]
    list_display_links = None
    list_select_related = ["user"]
    fields = ["user", "name", "ending", "created_at", "last_used_at", "revoked_at"]
    search_fields = ["user__username", "name", "hint"]
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def add_view(self, request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
        form, back = KeyForm(request), reverse("admin:accounts_apikey_changelist")
        if not form.is_valid():
            return ask(
                request, "New API key", "Make the key", form=form, back=back, makes_secret=True
            )
        user, name = form.cleaned_data["user"], form.cleaned_data["name"]
        with transaction.atomic():
            secret = keys.create(user, name, ends_at_sign_in=user != request.user)
            audit.record(request.user, "apikey.add", user, name)
        text = "Copy it now. It is not shown again."
        title = f"API key for {user}"
        return render(request, "panel/secret.html", title, text=text, secret=secret, back=back)

    @admin.action(description="Revoke", permissions=["add"])
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        for key in chosen:
            keys.revoke(key)

    @admin.display(description="Key")
    def ending(self, key: ApiKey) -> str:
        return f"…{key.hint}"

    @display(label={"Active": "success", "Suspended": "warning", "Revoked": "danger"})
    def status(self, key: ApiKey) -> str:
        if key.revoked_at:
            return "Revoked"
        return "Active" if key.user.is_active else "Suspended"
