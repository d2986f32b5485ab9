from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from unfold.admin import TabularInline

from chatapp.accounts.admin.sealed import SealedField
from chatapp.accounts.models import GroupMapping, Provider
from chatapp.accounts.oidc import browser, protocol
from chatapp.errors import RefusalError
from chatapp.panel.pages import ModelAdmin


class ProviderForm(forms.ModelForm):  # type: ignore[type-arg]
    client_secret = SealedField()

    class Meta:
        help_texts = {
            "name": "The button says “Continue with” and this name.",
            "issuer": "Such as https://login.example.com/realms/staff. It is checked as you save.",
            "scopes": "Some providers send groups only if you add the scope “groups”.",
            "groups_claim": "Dots reach into a claim, as in realm_access.roles.",
            "required_group": "If set, only people in this group at the provider may sign in.",
            "creates_accounts": "Make an account at a person's first sign-in.",
            "joins_by_name": "Let people into an existing account of the same name, unless it is "
            "an admin's. Only safe if nobody can choose their own name at the provider.",
        }

    def clean_client_secret(self) -> str:
        return str(self.cleaned_data["client_secret"] or self.instance.client_secret)

    def clean_issuer(self) -> str:
        issuer: str = self.cleaned_data["issuer"].removesuffix(protocol.WELL_KNOWN)
        if issuer == self.instance.issuer:  # so that one which is down can be turned off
            return issuer
        try:
            return protocol.discover(issuer).issuer
        except RefusalError as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


class MappingInline(TabularInline):  # type: ignore[misc]
    model = GroupMapping
    extra = 0
    hide_title = True


@admin.register(Provider)
class ProviderAdmin(ModelAdmin):
    section = "People"
    title = "Single sign-on"
    icon = "passkey"
    position = 50
    intro = "Each OpenID Connect provider gets a button on the sign-in page as soon as it is saved."
    deletion_note = "People who signed in with it keep their accounts, and need a sign-in link."
    form = ProviderForm
    inlines = [MappingInline]
    list_display = ["name", "issuer", "enabled"]
    change_form_before_template = "accounts/redirect_uri.html"
    fieldsets = [
        (None, {"fields": ["name", "enabled", "issuer", "client_id", "client_secret", "scopes"]}),
        (
            "Who gets in",
            {"fields": ["groups_claim", "required_group", "creates_accounts", "joins_by_name"]},
        ),
    ]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any
    ) -> HttpResponse:
        context["redirect_uri"] = browser.redirect_uri(request)
        response: HttpResponse = super().render_change_form(request, context, *args, **options)
        return response
