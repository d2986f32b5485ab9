from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from chatapp.accounts import audit
from chatapp.base.jobs.models import Job
from chatapp.base.jobs.registry import enqueue
from chatapp.monitoring import quality
from chatapp.monitoring.jobs import check_quality
from chatapp.monitoring.models import Check, Watch
from chatapp.web.admin.monitoring.forms import QualityForm
from chatapp.web.panel.forms import edit
from chatapp.web.panel.pages import ask, page, render

_SHOWN = 7


@page("quality/", section="Models", title="Quality watch", icon="fact_check", position=10)
def quality_watch(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        with transaction.atomic():
            audit.record(request.user, "quality.check")
            enqueue(check_quality, {"at_once": True}, key="now")
        return redirect("admin:quality_watch")
    models = []
    for name in Check.objects.order_by("model").values_list("model", flat=True).distinct():
        checks = list(Check.objects.filter(model=name).order_by("-at")[:_SHOWN])
        usual = quality.usual(name, checks[0].series)
        models.append({"latest": checks[0], "checks": checks, "usual": usual})
    asked_for = Job.objects.filter(name=check_quality.name, arguments__has_key="at_once")
    return render(
        request,
        "monitoring/quality.html",
        "Quality watch",
        checked=models,
        hours=Watch.current().hours,
        is_checking=asked_for.exclude(due_at=None).exists(),
    )


@page("quality/settings/")
def quality_settings(request: HttpRequest) -> HttpResponse:
    form = QualityForm(request.POST or None, instance=Watch.current())
    back = reverse("admin:quality_watch")
    return edit(request, form, "Quality watch settings", "quality.change", back)


@page("quality/<int:pk>/accept/")
def accept_check(request: HttpRequest, pk: int) -> HttpResponse:
    check, back = get_object_or_404(Check, pk=pk), reverse("admin:quality_watch")
    if request.method != "POST":
        text = f"Later checks of {check.model} will be compared with this one, and its alerts end."
        return ask(request, "Accept as usual?", "Accept", text=text, back=back)
    with transaction.atomic():
        audit.record(request.user, "quality.accept", check)
        quality.accept(check)
    messages.success(request, f"That is now usual for {check.model}.")
    return redirect(back)
