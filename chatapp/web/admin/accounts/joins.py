"""The pages that join one account to single sign-on, and part it again."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from unfold.widgets import UnfoldAdminSelectWidget

from chatapp.accounts import audit, joining, people
from chatapp.accounts.models import JoinRequest, User
from chatapp.web.panel.pages import ask


class _Choice(forms.Form):
    def __init__(self, request: HttpRequest, among: QuerySet[Any], likely: object) -> None:
        super().__init__(request.POST or None)
        self.fields["chosen"] = forms.ModelChoiceField(
            among,
            initial=likely,
            label="Account at the provider",
            empty_label="Choose one",
            widget=UnfoldAdminSelectWidget,
            error_messages={"invalid_choice": "That one has been dealt with meanwhile."},
        )


def join(request: HttpRequest, user: User, back: str) -> HttpResponse:
    waiting = JoinRequest.objects.select_related("provider").order_by("-at")
    form = _Choice(request, waiting, waiting.filter(user=user).first())
    if not form.is_valid():
        text = (
            "These were turned away at their first sign-in. If this person is not among them, "
            "have them try once. Be sure it is them: whoever holds that account gets this one, "
            "with its chats. They are signed out everywhere."
        )
        title = f"Join {user} to single sign-on"
        return ask(request, title, "Join the accounts", text=text, form=form, back=back)
    asked: JoinRequest = form.cleaned_data["chosen"]
    with transaction.atomic():
        joining.join(request.user, user, asked.provider, asked.subject, f"as {asked.description}")
        people.sign_out_everywhere(user)
    messages.success(request, f"{user} can now sign in with {asked.provider}.")
    return HttpResponseRedirect(back)


def unjoin(request: HttpRequest, user: User, back: str) -> HttpResponse:
    form = _Choice(request, user.identities.all(), user.identities.first())
    if not form.is_valid():
        text = (
            "They are signed out everywhere, and their next sign-in there counts as a first one. "
            "To keep them out, suspend them instead."
        )
        title = f"Part {user} from single sign-on"
        return ask(request, title, "Part the accounts", text=text, form=form, back=back)
    identity = form.cleaned_data["chosen"]
    with transaction.atomic():
        identity.delete()
        # Or that sign-in would be joined to this account again by its address.
        User.objects.filter(pk=user.pk).update(verified_email="")
        people.sign_out_everywhere(user)
        audit.record(request.user, "user.unjoin", user, f"From {identity.provider}")
    messages.success(request, "Done.")
    return HttpResponseRedirect(back)
