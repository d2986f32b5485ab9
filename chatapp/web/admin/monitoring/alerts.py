from django.contrib import messages
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from chatapp.accounts import audit, mail
from chatapp.monitoring.alerts import call_webhook
from chatapp.monitoring.models import Alert, Watch
from chatapp.web import metrics
from chatapp.web.admin.monitoring.forms import AlertsForm
from chatapp.web.panel.forms import edit
from chatapp.web.panel.pages import ask, page, render

_SHOWN = 100


@page("alerts/", section="Overview", title="Alerts", icon="notifications", position=10)
def alerts(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        _send_test(request)
        return redirect("admin:alerts")
    open_first = Alert.objects.order_by(F("ended_at").desc(nulls_first=True), "-raised_at")
    return render(request, "monitoring/alerts.html", "Alerts", alerts=open_first[:_SHOWN])


@page("alerts/settings/")
def alert_settings(request: HttpRequest) -> HttpResponse:
    form = AlertsForm(request.POST or None, instance=Watch.current())
    return edit(request, form, "Alert settings", "alerts.change", reverse("admin:alerts"))


@page("dashboard/metrics/")
def metrics_token(request: HttpRequest) -> HttpResponse:
    title, back = "Prometheus", reverse("admin:dashboard")
    if request.method != "POST":
        text = "/metrics gives the dashboard's figures to the holder of a token, which opens "
        text += "nothing else. A new token replaces the last one."
        return ask(request, title, "Make a token", text=text, back=back, makes_secret=True)
    with transaction.atomic():
        audit.record(request.user, "metrics.token")
        token = metrics.new_token()
    text = "Have Prometheus send this to /metrics as a bearer token. It is shown only now."
    return render(request, "panel/secret.html", title, text=text, secret=token, back=back)


def _send_test(request: HttpRequest) -> None:
    watch, text = Watch.current(), "This is a test of the alerts."
    audit.record(request.user, "alerts.test")
    is_mailed = watch.by_mail and mail.to_admins("Hearth alert: test", text)
    if is_mailed:
        messages.success(request, "A mail is on its way to each admin who has an address.")
    if watch.sealed_webhook:
        call_webhook(key="test", text=text)
        messages.success(request, "The webhook took the test.")
    elif not is_mailed:
        messages.warning(request, "Alerts show only here. Set a webhook, or a mail server.")
