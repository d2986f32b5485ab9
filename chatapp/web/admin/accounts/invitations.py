from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from unfold import widgets

from chatapp.accounts import inviting, links, mail, people, standing
from chatapp.accounts.models import Role, SignInLink, User
from chatapp.web.panel.pages import ModelAdmin, ask, page, render

ROLES = "A moderator sees the review queue and nothing else. An admin sees the whole panel."


class InvitationForm(forms.Form):
    username = forms.CharField(
        label="Name",
        max_length=150,
        validators=[User.username_validator],
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="What they sign in with: letters, digits and @.+-_ signs.",
    )
    email = forms.EmailField(
        label="Email address",
        max_length=254,
        required=False,
        widget=widgets.UnfoldAdminEmailInputWidget,
        help_text="If mail is set up, the link is also sent here. Single sign-on knows them by it.",
    )
    role = forms.ChoiceField(
        choices=Role.choices, widget=widgets.UnfoldAdminSelectWidget, help_text=ROLES
    )
    groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"),
        required=False,
        widget=widgets.UnfoldAdminSelect2MultipleWidget,
    )

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if people.find(name):
            raise forms.ValidationError("Someone has this name. Their page can make a new link.")
        return name


@page("invite/")
def invite(request: HttpRequest) -> HttpResponse:
    form = InvitationForm(request.POST or None)
    if not form.is_valid():
        back = reverse("admin:accounts_user_changelist")
        return ask(
            request, "Invite someone", "Make the link", form=form, back=back, makes_secret=True
        )
    with transaction.atomic():
        user = people.ensure(form.cleaned_data["username"])
        user.email, user.role = form.cleaned_data["email"], Role(form.cleaned_data["role"])
        user.verified_email = user.email
        user.save()
        user.groups.set(form.cleaned_data["groups"])
        return hand_out_link(request, user, standing.of(None))


@transaction.atomic
def hand_out_link(request: HttpRequest, user: User, before: standing.Standing) -> HttpResponse:
    url = inviting.link_for(request.user, user, links.origin_of(request), before)
    how = f"It is on its way to {user.email}." if mail.link(user, url) else "Send it to them."
    return render(
        request,
        "panel/secret.html",
        f"Sign-in link for {user}",
        text=f"This link sets their password. It works once, for {links.LIFETIME.days} days. {how}",
        secret=url,
        back=reverse("admin:accounts_user_changelist"),
    )


@admin.register(SignInLink)
class InvitationAdmin(ModelAdmin):
    section = "People"
    title = "Invitations"
    icon = "forward_to_inbox"
    position = 30
    intro = "Invitations and password resets that are still open. Delete one to withdraw it."
    add_label = "Invite someone"
    list_display = ["user", "kind", "expires_at"]
    list_display_links = None
    fields = ["user", "expires_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[SignInLink]:
        open_ = SignInLink.objects.filter(user__isnull=False, expires_at__gt=timezone.now())
        return open_.select_related("user")

    def add_view(self, request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
        return HttpResponseRedirect(reverse("admin:invite"))

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def kind(self, link: SignInLink) -> str:
        return "Password reset" if link.user and link.user.has_usable_password() else "Invitation"
