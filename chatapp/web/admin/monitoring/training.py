from typing import cast

from django.http import HttpRequest, HttpResponse

from chatapp.accounts import audit
from chatapp.base.errors import InvalidError
from chatapp.conversations.models import Feedback
from chatapp.monitoring import training
from chatapp.monitoring.models import Consent
from chatapp.web.downloads import download
from chatapp.web.panel.pages import page, render

_FORMATS = {"fine-tuning": training.fine_tuning, "preferences": training.preferences}


@page("training/", section="Models", title="Training data", icon="school", position=20)
def training_data(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        if (name := request.POST.get("format", "")) not in _FORMATS:
            raise InvalidError(f"The formats are {' and '.join(_FORMATS)}.")
        audit.record(request.user, "training.export", name)
        file = download(f"hearth-{name}", "jsonl", lambda out: out.writelines(_FORMATS[name]()))
        return cast(HttpResponse, file)
    return render(
        request,
        "monitoring/training.html",
        "Training data",
        people=Consent.objects.count(),
        liked=training.rated(Feedback.Rating.UP).count(),
        preferred=training.preferred().count(),
    )
