from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from unfold.decorators import action, display
from unfold.widgets import UnfoldAdminSelectWidget

from chatapp.accounts import audit, standing, totp
from chatapp.accounts.models import Provider, Role, User
from chatapp.base.errors import ConflictError
from chatapp.deletion import accounts
from chatapp.turns import suspension
from chatapp.web.admin.accounts import joins
from chatapp.web.admin.accounts.invitations import ROLES, hand_out_link
from chatapp.web.panel.pages import ModelAdmin, ask


class UserForm(forms.ModelForm):  # type: ignore[type-arg]
    role = forms.ChoiceField(choices=Role.choices, widget=UnfoldAdminSelectWidget, help_text=ROLES)

    class Meta:
        help_texts = {"username": "", "groups": "Groups choose a person's policy and plan."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.initial["role"] = self.instance.role


class RoleFilter(admin.SimpleListFilter):
    title = parameter_name = "role"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, Any]]:
        return list(Role.choices)

    def queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> QuerySet[User]:
        if role := self.value():
            return queryset.filter(is_staff=role != Role.MEMBER, is_superuser=role == Role.ADMIN)
        return queryset


@admin.register(User)
class UserAdmin(ModelAdmin):
    """An admin cannot demote, suspend or delete themselves here, so one always remains."""

    section = "People"
    icon = "person"
    position = 10
    intro = "Everyone with an account. Their chats are not shown here."
    add_label = "Invite someone"
    deletion_note = "Their chats, files and keys go too. Suspending someone keeps them."
    form = UserForm
    ordering = ["username"]
    list_display = ["username", "email", "role_name", "group_names", "status", "last_login"]
    list_filter = [RoleFilter, "is_active", "groups"]
    search_fields = ["username", "email"]
    fields = ["username", "status", "email", "role", "groups", "signs_in_with", "last_login"]
    readonly_fields = ["username", "status", "signs_in_with", "last_login"]
    autocomplete_fields = ["groups"]
    actions = ["suspend_selected", "reinstate_selected"]
    actions_detail = ["new_link", "join", "unjoin", "remove_two_step", "suspend", "reinstate"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return standing.with_status(User.objects.order_by("username").prefetch_related("groups"))

    def add_view(self, request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
        return HttpResponseRedirect(reverse("admin:invite"))

    def save_model(self, request: HttpRequest, obj: User, form: UserForm, change: bool) -> None:
        role = Role(form.cleaned_data["role"])
        if obj == request.user and role != Role.ADMIN:
            raise ConflictError("You cannot change your own role. Ask another admin.")
        obj.role = role
        if "email" in form.changed_data:
            obj.verified_email = obj.email
        obj.save(update_fields=["email", "verified_email", "is_staff", "is_superuser"])

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return request.user.is_superuser and obj != request.user

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        accounts.remove(obj)

    # Columns

    @admin.display(description="Role")
    def role_name(self, user: User) -> str:
        return str(user.role.label)

    @admin.display(description="Groups")
    def group_names(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    @display(label={"Active": "success", "Invited": "info", "Suspended": "danger"})
    def status(self, user: Any) -> str:
        return str(user.status)

    def signs_in_with(self, user: User) -> str:
        ways = ["A password"] * user.has_usable_password()
        ways += [str(identity.provider) for identity in user.identities.all()]
        return (" or ".join(ways) or "Nothing yet") + ", then a code" * totp.is_enabled(user)

    # Actions on a selection

    @admin.action(description="Suspend", permissions=["change"])
    def suspend_selected(self, request: HttpRequest, users: QuerySet[User]) -> None:
        if request.user in users:
            raise ConflictError("You cannot suspend yourself. Nobody was suspended.")
        for user in users:
            suspension.suspend(user)

    @admin.action(description="Reinstate", permissions=["change"])
    def reinstate_selected(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            suspension.reinstate(user)

    # Actions on one person. Each asks first, since its button is a plain link.

    @action(description="New sign-in link", permissions=["change", "active"])
    def new_link(self, request: HttpRequest, object_id: str) -> HttpResponse:
        user = self._user(request, object_id)
        if request.method == "POST":
            return hand_out_link(request, user, standing.of(user))
        text = "Whoever opens it sets this person's password. It replaces any earlier link."
        title = f"Make a sign-in link for {user}?"
        return ask(
            request, title, "Make the link", text=text, back=_page_of(user), makes_secret=True
        )

    @action(description="Join single sign-on", permissions=["change", "active", "providers"])
    def join(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return joins.join(request, user := self._user(request, object_id), _page_of(user))

    @action(description="Leave single sign-on", permissions=["change", "joined"])
    def unjoin(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return joins.unjoin(request, user := self._user(request, object_id), _page_of(user))

    @action(description="Turn off two-step", permissions=["change", "two_step"])
    def remove_two_step(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = "For someone who has lost their device and their recovery codes. Be sure it is them."
        return self._once_confirmed(
            request, object_id, "Turn off two-step for", text, totp.disable_two_step
        )

    @action(description="Suspend", permissions=["change", "suspend"])
    def suspend(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = "They are signed out at once, their replies end and their keys stop. Chats are kept."
        return self._once_confirmed(request, object_id, "Suspend", text, suspension.suspend)

    @action(description="Reinstate", permissions=["change", "suspended"])
    def reinstate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = "They can sign in again, and their keys work again."
        return self._once_confirmed(request, object_id, "Reinstate", text, suspension.reinstate)

    def has_active_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self._user(request, object_id).is_active

    def has_providers_permission(self, request: HttpRequest, object_id: str) -> bool:
        return Provider.objects.exists()

    # These hide a button that does not apply. What another admin did first can be sent again.

    def has_suspend_permission(self, request: HttpRequest, object_id: str) -> bool:
        user = self._user(request, object_id)
        return user != request.user and (user.is_active or _confirms(request))

    def has_suspended_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self._user(request, object_id).is_active or _confirms(request)

    def has_two_step_permission(self, request: HttpRequest, object_id: str) -> bool:
        return totp.is_enabled(self._user(request, object_id)) or _confirms(request)

    def has_joined_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self._user(request, object_id).identities.exists() or _confirms(request)

    def _user(self, request: HttpRequest, object_id: str) -> User:
        if not request.user.is_superuser:
            raise PermissionDenied
        user: User | None = self.get_object(request, object_id)
        if user is None:
            raise Http404
        return user

    def _once_confirmed(
        self, request: HttpRequest, object_id: str, verb: str, text: str, do: Callable[[User], None]
    ) -> HttpResponse:
        user = self._user(request, object_id)
        if request.method != "POST":
            return ask(request, f"{verb} {user}?", f"{verb} {user}", text=text, back=_page_of(user))
        with transaction.atomic():
            before = standing.of(user)
            do(user)
            if changes := standing.changes(before, user):
                audit.record(request.user, f"user.{do.__name__}", user, changes)
        messages.success(request, "Done.")
        return HttpResponseRedirect(_page_of(user))


def _confirms(request: HttpRequest) -> bool:
    return request.method == "POST" and not request.path.endswith("/change/")


def _page_of(user: User) -> str:
    return reverse("admin:accounts_user_change", args=[user.pk])
