"""The Models page and the forms that return to it. Showing it tells the host of changes."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import reverse

from chatapp.accounts import audit
from chatapp.catalog import hosting
from chatapp.catalog.models import Entry, MemoryBudget
from chatapp.llm import engine
from chatapp.web.admin.catalog import overview
from chatapp.web.admin.catalog.forms import BudgetForm, ExternalForm, HostedForm, RoutingForm
from chatapp.web.panel.forms import edit
from chatapp.web.panel.pages import ask, page, render
from inference.client import EngineError

_FORMS: dict[str, type[RoutingForm]] = {
    Entry.Kind.BUILT_IN: RoutingForm,
    Entry.Kind.HOSTED: HostedForm,
    Entry.Kind.EXTERNAL: ExternalForm,
}


@page("models/", section="Models", title="Models", icon="neurology", position=0)
def models(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        (_install if "install" in request.POST else _load_or_unload)(request)
        return redirect("admin:models")
    return render(request, "catalog/models.html", "Models", overview=overview.read())


@page("models/rows/")
def model_rows(request: HttpRequest) -> HttpResponse:
    return TemplateResponse(request, "catalog/rows.html", {"overview": overview.read()})


@page("models/add/")
def add_model(request: HttpRequest) -> HttpResponse:
    return _edit(request, Entry(kind=Entry.Kind.HOSTED), "Add a model")


@page("models/add-external/")
def add_external_model(request: HttpRequest) -> HttpResponse:
    return _edit(request, Entry(kind=Entry.Kind.EXTERNAL), "Add an external provider's model")


@page("models/<int:pk>/")
def change_model(request: HttpRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(Entry, pk=pk)
    return _edit(request, entry, str(entry))


@page("models/<int:pk>/remove/")
def remove_model(request: HttpRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(Entry.objects.exclude(kind=Entry.Kind.BUILT_IN), pk=pk)
    if request.method != "POST":
        text = "Chats that use it go on with the default model. Downloaded files stay on the disk."
        return ask(request, f"Remove {entry}?", "Remove", text=text, back=reverse("admin:models"))
    with transaction.atomic():
        audit.record(request.user, "model.delete", entry)
        entry.delete()
    return redirect("admin:models")


@page("models/budget/")
def model_budget(request: HttpRequest) -> HttpResponse:
    form = BudgetForm(request.POST or None, instance=MemoryBudget.current())
    return edit(request, form, "Memory budget", "budget.change", reverse("admin:models"))


def _edit(request: HttpRequest, entry: Entry, title: str) -> HttpResponse:
    Entry.built_in()  # so that it can be chosen as a fallback
    form = _FORMS[entry.kind](request.POST or None, instance=entry)
    action = "model.change" if entry.pk else "model.add"
    return edit(request, form, title, action, reverse("admin:models"))


def _install(request: HttpRequest) -> None:
    """The page that follows tells the host, which downloads and loads it."""
    name = request.POST["install"]
    try:
        offers = engine.run(lambda _: engine.host().offers())
    except EngineError as error:
        messages.error(request, str(error))
        return
    if all(offer.name != name for offer in offers.models):
        messages.error(request, "That model is not in the catalog.")
        return
    with transaction.atomic():
        hosted = {"kind": Entry.Kind.HOSTED, "source": name}
        entry, is_new = Entry.objects.get_or_create(name=name, defaults=hosted)
        if is_new:
            audit.record(request.user, "model.add", entry)
        elif (entry.kind, entry.source) != (Entry.Kind.HOSTED, name):
            messages.error(
                request, f"Another model is called {name}. Add this one under a new name."
            )


def _load_or_unload(request: HttpRequest) -> None:
    action, _, model_id = request.POST.get("action", "").partition(":")
    hosted = Entry.objects.filter(kind=Entry.Kind.HOSTED)
    is_valid = action in ("load", "unload") and model_id.isdecimal()
    entry = get_object_or_404(hosted, pk=int(model_id) if is_valid else 0)

    async def tell_host(_: object) -> None:
        state = (await hosting.declare()).models[str(entry.pk)].state
        if action == "unload" or state == "failed":  # which lets it try again at once
            await engine.host().unload(str(entry.pk))
        if action == "load":
            await engine.host().load(str(entry.pk))

    try:
        engine.run(tell_host)
    except EngineError as error:
        messages.error(request, str(error))
    else:
        audit.record(request.user, f"model.{action}", entry)
