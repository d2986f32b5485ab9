from typing import Any

from django import forms

from chatapp.accounts.sealing import seal
from chatapp.monitoring import questions
from chatapp.monitoring.models import Watch
from chatapp.web.panel.forms import PageForm, secret_field, web_address


class QualityForm(PageForm):
    questions = forms.CharField(
        required=False,
        max_length=100_000,
        widget=forms.Textarea({"rows": 14}),
        help_text="One on a line: the question, then | and each right answer. Changing them starts "
        "the comparison afresh. Empty brings back Hearth's own.",
    )

    class Meta:
        model = Watch
        fields = ["hours", "score_drop", "speed_drop", "questions"]
        help_texts = {
            "hours": "0 turns the schedule off.",
            "score_drop": "How far below its usual score a model must fall to raise an alert.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.initial["questions"] = self.instance.questions or questions.SHIPPED.strip()

    def clean_questions(self) -> str:
        text: str = self.cleaned_data["questions"]
        try:
            return text if questions.parse(text) else ""
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


class AlertsForm(PageForm):
    webhook = secret_field(
        "Webhook", "An address that is sent each alert as JSON. It is never shown again."
    )
    forget_webhook = forms.BooleanField(label="Forget the webhook", required=False)

    class Meta:
        model = Watch
        fields = ["disk_percent", "by_mail"]
        help_texts = {
            "disk_percent": "How full the data folder's disk must be to raise an alert.",
            "by_mail": "Needs a mail server, and admins who have an address.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.sealed_webhook:
            self.fields["webhook"].help_text = "One is stored. Leave this empty to keep it."
        else:
            del self.fields["forget_webhook"]

    def clean_webhook(self) -> str:
        text: str = self.cleaned_data["webhook"]
        if text:
            web_address(text)
        return text

    def save(self, commit: bool = True) -> Any:
        given = self.cleaned_data
        if given["webhook"] or given.get("forget_webhook"):
            self.instance.sealed_webhook = seal(given["webhook"])
        return super().save(commit)
