from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminSelect2MultipleWidget

from chatapp.accounts.models import User
from chatapp.web.panel.pages import ModelAdmin


class GroupForm(forms.ModelForm):  # type: ignore[type-arg]
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), required=False, widget=UnfoldAdminSelect2MultipleWidget
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.user_set.all())


@admin.register(Group)
class GroupAdmin(ModelAdmin):
    section = "People"
    icon = "group"
    position = 20
    intro = (
        "A group gives its members a policy and a plan. Attach it on the policy's or plan's page."
    )
    deletion_note = "The members stay, without this group's policy and plan."
    form = GroupForm
    fields = ["name", "members"]
    list_display = ["name", "size", "policy_names", "plan_names"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        groups = Group.objects.annotate(size=Count("user")).order_by("name")
        return groups.prefetch_related("policies", "plans")

    def save_related(self, request: HttpRequest, form: GroupForm, *_: Any) -> None:
        form.instance.user_set.set(form.cleaned_data["members"])

    @admin.display(description="Members", ordering="size")
    def size(self, group: Any) -> int:
        return int(group.size)

    @admin.display(description="Policy")
    def policy_names(self, group: Any) -> str:
        return ", ".join(map(str, group.policies.all())) or "The default"

    @admin.display(description="Plan")
    def plan_names(self, group: Any) -> str:
        return ", ".join(map(str, group.plans.all())) or "The default"
