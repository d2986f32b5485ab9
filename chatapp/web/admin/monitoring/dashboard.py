from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from chatapp.base.text import storable
from chatapp.monitoring import engines, figures
from chatapp.monitoring.charts import PERIODS, Timeline
from chatapp.monitoring.models import Alert
from chatapp.web.panel.pages import page, render

_PEOPLE_SHOWN = 25


@page("dashboard/", section="Overview", title="Dashboard", icon="monitoring", position=0)
def dashboard(request: HttpRequest) -> HttpResponse:
    period, model = request.GET.get("period", ""), storable(request.GET.get("model", ""))
    period = period if period in PERIODS else "day"
    timeline = Timeline(PERIODS[period], timezone.now(), model)
    used = figures.events(timeline.start).exclude(model="").values_list("model", flat=True)
    failing = figures.failures(timeline.start).exclude(model="").values_list("model", flat=True)
    people = figures.by_person(timeline.start, model)
    return render(
        request,
        "monitoring/dashboard.html",
        "Dashboard",
        periods=PERIODS,
        period=period,
        chosen_model=model,
        model_names=sorted({*used.distinct(), *failing.distinct(), *filter(None, [model])}),
        alerts=Alert.objects.filter(ended_at=None).order_by("-raised_at"),
        engines=list(engines.read().items()),
        drawn={"times": timeline.times, "charts": [asdict(each) for each in timeline.charts()]},
        people=people[:_PEOPLE_SHOWN],
        other_people=max(len(people) - _PEOPLE_SHOWN, 0),
    )
