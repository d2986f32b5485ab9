from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.validators import EmailValidator
from django.http import HttpRequest, HttpResponse
from unfold.admin import TabularInline

from chatapp.accounts.models import GroupMapping, Provider
from chatapp.base.errors import RefusalError
from chatapp.sso import notices, protocol
from chatapp.web import sign_on
from chatapp.web.panel.pages import ModelAdmin
from chatapp.web.panel.secret_fields import SealedField


class ProviderForm(forms.ModelForm):  # type: ignore[type-arg]
    client_secret = SealedField()

    class Meta:
        help_texts = {
            "name": "The button says “Continue with” and this name.",
            "issuer": "Such as https://login.example.com/realms/staff. It is checked as you save.",
            "scopes": "Some providers send groups only if you add the scope “groups”.",
            "groups_claim": "Dots reach into a claim, as in realm_access.roles.",
            "required_group": "If set, only people in this group at the provider may sign in.",
            "domains": "Such as example.com, with spaces between several. Someone new needs a "
            "verified address at one of them.",
            "admits_anyone": "Anyone who can sign in at the provider may come in, unless you name "
            "a domain or a group. At Google, that is the whole world.",
            "creates_accounts": "Make an account at a person's first sign-in.",
            "joins_by_name": "Let people into an existing account of the same name, unless it is "
            "an admin's. Only safe if nobody can choose their own name at the provider.",
        }

    def clean_client_secret(self) -> str:
        return str(self.cleaned_data["client_secret"] or self.instance.client_secret)

    def clean_domains(self) -> str:
        typed = self.cleaned_data["domains"].lower().replace(",", " ").split()
        domains = [domain.removeprefix("@") for domain in typed]
        for domain in domains:
            message = f"{domain} is not a domain. Give the part of an address after the @."
            EmailValidator(message)(f"someone@{domain}")
        return " ".join(domains)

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
    list_display = ["name", "issuer", "newcomers", "enabled"]
    change_form_before_template = "accounts/redirect_uri.html"
    fieldsets = [
        (None, {"fields": ["name", "enabled", "issuer", "client_id", "client_secret", "scopes"]}),
        (
            "Who gets in",
            {
                "description": "Nobody new gets in until you name a domain or a group, or let "
                "anyone in.",
                "fields": [
                    "domains",
                    "required_group",
                    "admits_anyone",
                    "groups_claim",
                    "creates_accounts",
                    "joins_by_name",
                ],
            },
        ),
    ]

    @admin.display(description="New people")
    def newcomers(self, provider: Provider) -> str:
        if not (provider.has_audience and provider.creates_accounts):
            return "Only by invitation"
        rules = [f"at {' or '.join(provider.domains.split())}"] * bool(provider.domains)
        rules += [f"in {provider.required_group}"] * bool(provider.required_group)
        return f"Anyone {' and '.join(rules)}".strip()

    def save_model(self, request: HttpRequest, obj: Provider, form: Any, change: bool) -> None:
        obj.save()
        notices.end(obj)
        if obj.enabled and obj.creates_accounts and not obj.has_audience:
            advice = "until you name a domain or a group, or let anyone in"
            messages.warning(request, f"Nobody new gets in through {obj} {advice}.")

    def delete_model(self, request: HttpRequest, obj: Provider) -> None:
        notices.end(obj)
        obj.delete()

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any
    ) -> HttpResponse:
        context["redirect_uri"] = sign_on.redirect_uri(request)
        response: HttpResponse = super().render_change_form(request, context, *args, **options)
        return response
