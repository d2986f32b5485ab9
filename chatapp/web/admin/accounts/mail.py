from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from chatapp.accounts import audit, links, smtp
from chatapp.accounts.models import MailServer
from chatapp.base.errors import RefusalError
from chatapp.web.panel import stale
from chatapp.web.panel.changes import changes_in
from chatapp.web.panel.forms import PageForm
from chatapp.web.panel.pages import ask, may_save, page
from chatapp.web.panel.secret_fields import SealedField

_PURPOSE = (
    "With an SMTP server, Hearth mails invitations, password resets and alerts. Without one, "
    "you copy links from the panel. Links in mail lead to {origin}."
)


class MailForm(PageForm):
    host = forms.CharField(
        max_length=253, required=False, help_text="Leave it empty to send no mail."
    )
    port = forms.IntegerField(min_value=1, max_value=65535)
    password = SealedField()
    test_address = forms.EmailField(
        label="Send a test to",
        required=False,
        help_text="If you give an address, nothing is saved unless the server takes the test.",
    )

    class Meta:
        model = MailServer
        fields = ["host", "port", "security", "username", "password", "sender"]

    def clean_host(self) -> str:
        host: str = self.cleaned_data["host"]
        if not host and not self.turns_off():
            raise forms.ValidationError("Give the mail server's name.")
        return host

    def turns_off(self) -> bool:
        """Someone who types a password, or has no server yet, has only forgotten the host."""
        is_blank = not (self.data.get("host", "").strip() or self.data.get("password"))
        return self.is_bound and is_blank and not self.instance._state.adding

    def clean_password(self) -> str:
        return str(self.cleaned_data["password"] or self.instance.password)


@page("mail/", section="System", title="Mail", icon="mail", position=20)
def mail_server(request: HttpRequest) -> HttpResponse:
    server = MailServer.objects.first() or MailServer(pk=1)
    server.origin = links.origin_of(request)
    form = MailForm(request.POST or None, instance=server)
    if form.turns_off() and not stale.snapshot(form).objection(request):
        with transaction.atomic():
            MailServer.objects.all().delete()
            audit.record(request.user, "mail.delete", server)
        messages.success(request, "Hearth sends no mail.")
    elif may_save(request, form) and _passes_test(form):
        with transaction.atomic():
            changes = "; ".join(changes_in(form)) or "Nothing changed"
            audit.record(request.user, "mail.change", form.save(), changes)
        tested = form.cleaned_data["test_address"]
        messages.success(
            request, f"Saved, and a test was sent to {tested}." if tested else "Saved."
        )
    else:
        return ask(request, "Mail", "Save", text=_PURPOSE.format(origin=server.origin), form=form)
    return HttpResponseRedirect(request.path)


def _passes_test(form: MailForm) -> bool:
    try:
        if address := form.cleaned_data["test_address"]:
            smtp.deliver(form.instance, address, "A test from Hearth", "Mail is set up.\n")
    except RefusalError as refusal:
        form.add_error(None, str(refusal))
    return not form.errors
