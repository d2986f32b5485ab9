"""Policies and word lists."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IS_POPUP_VAR
from django.db import models, transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from unfold import widgets

from chatapp.policies import classifiers, review
from chatapp.policies.models import Policy, WordList, lines
from chatapp.web.admin.policies.choices import Models
from chatapp.web.admin.policies.forms import PolicyForm, WordListForm
from chatapp.web.admin.policies.trial import trial
from chatapp.web.panel.pages import ModelAdmin

_MODELS = "hearth.models"


@admin.register(Policy)
class PolicyAdmin(ModelAdmin):
    section, icon, position = "Moderation", "shield", 20
    intro = (
        "What a group may send, see and use. A person in several groups gets the first policy "
        "below that names one of them. Everyone else gets the default."
    )
    form = PolicyForm
    # Not checkboxes: what "Add another" makes can be put only into a list.
    autocomplete_fields = ["groups", "word_lists"]
    formfield_overrides = {
        models.TextField: {"widget": widgets.UnfoldAdminTextareaWidget({"rows": 3})},
    }
    change_form_before_template = "policies/trial_link.html"
    actions = None
    list_display = ["name", "holds_for", "priority", "preset", "status", "mistakes", "trial_link"]
    fieldsets = [
        (None, {"fields": ["name", "groups", "priority"]}),
        ("Moderation", {"fields": ["preset", "overrides", "word_lists", "output_mode"]}),
        ("Classifier", {"fields": ["classifier", "classifier_model", "fail_open"]}),
        ("After a block", {"fields": ["resources", "cooldown_after", "cooldown_minutes"]}),
        ("Models", {"fields": ["system_prompt", "local_models", "foreign_models"]}),
        ("Tools", {"fields": ["tools", "other_tools"]}),
        (
            "Features",
            {"fields": ["sharing", "temporary_chats", "voice", "self_deletion", "retention_days"]},
        ),
    ]

    class Media:
        css = {"all": ["policies/policies.css"]}

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        request.META[_MODELS] = Models.read()
        return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, *args, **kwargs)  # a new class each time
        form.models = request.META.get(_MODELS, form.models)
        return form

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if self.has_view_permission(request) and (known := Models.read()).is_complete:
            for policy in Policy.objects.all():
                if not known.allowed_by(policy):
                    advice = "allows none of today's models. Open it and tick one."
                    messages.warning(request, f"The policy {policy} {advice}")
        return super().changelist_view(request, extra_context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Policy]:
        return Policy.objects.prefetch_related("groups")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(trial)
        return [path("<int:pk>/try/", view, name="policies_policy_try"), *super().get_urls()]

    def has_delete_permission(self, request: HttpRequest, obj: Policy | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.is_default)

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        obj.save()
        transaction.on_commit(lambda: classifiers.moderator(obj))

    @admin.display(description="For")
    def holds_for(self, policy: Policy) -> str:
        names = [group.name for group in policy.groups.all()]
        if policy.is_default:
            names.append("Everyone else")
        return ", ".join(names) or "Nobody"

    @admin.display(description="Classifier")
    def status(self, policy: Policy) -> str:
        if not (policy.is_default or policy.groups.all()):
            return "Not in use"
        loading = classifiers.moderator(policy)
        if not loading.done():
            return "Loading"
        if error := loading.exception():
            return f"Failed: {error}"[:300]
        return "Ready" if loading.result().classifier else "None"

    @admin.display(description="False positives")
    def mistakes(self, policy: Policy) -> str:
        return str(review.accuracy(policy=policy))

    @admin.display(description="")
    def trial_link(self, policy: Policy) -> str:
        address = reverse("admin:policies_policy_try", args=[policy.pk])
        return format_html('<a class="text-link" href="{}">Try</a>', address)


@admin.register(WordList)
class WordListAdmin(ModelAdmin):
    section, icon, position = "Moderation", "list", 30
    intro = "Your own words and patterns. A list holds for the policies that select it."
    form = WordListForm
    list_display = ["name", "action", "entries", "used_by"]
    ordering = ["name"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[WordList]:
        return WordList.objects.prefetch_related("policies")

    def get_fields(self, request: HttpRequest, obj: WordList | None = None) -> list[str]:
        """A list that is made from a policy's page is selected there."""
        policies = [] if IS_POPUP_VAR in request.GET else ["policies"]
        return ["name", "action", *policies, "words", "patterns"]

    def save_related(self, request: HttpRequest, form: WordListForm, *_: Any) -> None:
        form.instance.policies.set(form.cleaned_data["policies"])

    def entries(self, word_list: WordList) -> int:
        return len(lines(word_list.words)) + len(lines(word_list.patterns))

    def used_by(self, word_list: WordList) -> str:
        return ", ".join(map(str, word_list.policies.all())) or "No policy yet"
