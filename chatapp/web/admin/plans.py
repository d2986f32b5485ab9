from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import label_for_field
from django.db.models import Model, QuerySet
from django.forms import ModelChoiceField, ModelForm
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminSelectWidget

from chatapp.accounts.models import ApiKey
from chatapp.plans.limits import NAMES, OF_KEYS, limits_for
from chatapp.plans.models import KeyOverride, Plan, UsageEvent, UserOverride
from chatapp.web.panel.pages import ModelAdmin, ReadOnlyAdmin

_UNITS = ("requests a minute", "tokens a day", "replies at once", "tokens of context", "MB")
_TOKENS = ("prompt_tokens", "completion_tokens")


def _figures(model: type[Model], *names: str) -> list[Callable[[Model], str | None]]:
    """Columns of numbers, with their thousands set apart."""

    def column(name: str) -> Callable[[Model], str | None]:
        @admin.display(description=str(label_for_field(name, model)), ordering=name)
        def figure(row: Model) -> str | None:
            return None if (value := getattr(row, name)) is None else f"{value:,}"

        return figure

    return [column(name) for name in names]


@admin.register(Plan)
class PlanAdmin(ModelAdmin):
    section, icon, position = "Limits", "speed", 10
    intro = (
        "How much the people in a group may use. In two groups, a person gets the more generous "
        "value of each limit. Plans do not limit admins."
    )
    empty_value_display = "No limit"
    list_display = ["name", "group_names", *_figures(Plan, *NAMES)]
    autocomplete_fields = ["groups"]
    fieldsets = [
        (None, {"fields": ["name", "is_default", "groups"]}),
        ("Limits", {"fields": NAMES, "description": "Leave one empty for no limit."}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Plan]:
        return Plan.objects.prefetch_related("groups")

    @admin.display(description="For")
    def group_names(self, plan: Plan) -> str:
        names = [group.name for group in plan.groups.all()] + ["Everyone else"] * plan.is_default
        return ", ".join(names) or "Nobody"

    def save_model(self, request: HttpRequest, obj: Plan, form: Any, change: bool) -> None:
        if obj.is_default:
            Plan.objects.update(is_default=False)
        super().save_model(request, obj, form, change)


@admin.register(UserOverride)
class UserOverrideAdmin(ModelAdmin):
    section, icon, position = "Limits", "person_edit", 20
    intro = "More or less for one person than their plan gives, and the only way to limit an admin."
    add_label = "Add limits"
    list_display = ["user", "plan", "in_force"]
    list_select_related = ["user", "plan"]
    search_fields = ["user__username"]
    fieldsets = [
        (None, {"fields": ["user", "plan"]}),
        ("Limits", {"fields": NAMES, "description": "Leave one empty to keep the plan's."}),
    ]

    @admin.display(description="In force")
    def in_force(self, override: UserOverride) -> str:
        limits = limits_for(override.user)
        values = zip((getattr(limits, name) for name in NAMES), _UNITS, strict=True)
        return "; ".join(f"{value:,} {unit}" for value, unit in values if value) or "No limit"


class _KeyField(ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: ApiKey) -> str:
        return f"{obj} ({obj.name})" if obj.name else str(obj)


class KeyOverrideForm(ModelForm):  # type: ignore[type-arg]
    key = _KeyField(
        ApiKey.objects.filter(revoked_at=None).select_related("user").order_by("user__username"),
        empty_label="Choose a key",
        widget=UnfoldAdminSelectWidget,
    )


@admin.register(KeyOverride)
class KeyOverrideAdmin(ModelAdmin):
    section, icon, position = "Limits", "key", 30
    intro = "A limit that is set for a key is counted for that key alone, apart from its owner's."
    add_label = "Add limits"
    form = KeyOverrideForm
    empty_value_display = "The owner's"
    list_display = ["key", *_figures(KeyOverride, *OF_KEYS)]
    list_select_related = ["key__user"]
    search_fields = ["key__user__username"]
    fieldsets = [
        (None, {"fields": ["key"]}),
        ("Limits", {"fields": OF_KEYS, "description": "Leave one empty to share the owner's."}),
    ]


@admin.register(UsageEvent)
class UsageEventAdmin(ReadOnlyAdmin):
    section, icon, position = "Limits", "receipt_long", 40
    title = "Usage"
    intro = "One entry for each reply and API request, without its text."
    list_display = ["at", "user", "kind", "outcome", "model", *_figures(UsageEvent, *_TOKENS)]
    list_filter = ["at", "kind", "outcome"]
    list_select_related = ["user"]
    ordering = ["-at"]
    search_fields = ["user__username", "model"]
    show_full_result_count = False
