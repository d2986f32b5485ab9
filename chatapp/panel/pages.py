"""What the apps build their pages from."""

import re
from collections.abc import Callable, Iterable
from typing import Any, cast

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Field, Model, TextField
from django.forms import BaseForm, ModelForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from unfold import admin as unfold

from chatapp.panel import audit
from chatapp.panel.site import Entry, PanelSite, Section, View

site = cast(PanelSite, admin.site)

MAX_TEXT = 1_000_000  # characters, where a model gives no limit
_FILTERS_OWN = re.compile(r"__(id__exact|exact|isnull|gte|lt)$")  # what Django's filters append


def page(
    route: str,
    *,
    section: Section | None = None,
    title: str = "",
    icon: str = "article",
    position: int = 50,
) -> Callable[[View], View]:
    """Add a page for admins. Its URL is named after the view; a section puts it in the sidebar."""

    def add(view: View) -> View:
        name = view.__name__
        entry = Entry(section, position, title, icon, f"admin:{name}") if section else None
        site.add_page(route, name, view, entry)
        return view

    return add


def render(request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    """Fill a template that extends panel/page.html."""
    frame = site.each_context(request) | {"title": title}
    return TemplateResponse(request, template, frame | context)


def ask(
    request: HttpRequest,
    title: str,
    button: str,
    *,
    text: str = "",
    form: BaseForm | None = None,
    back: str = "",
) -> HttpResponse:
    """A page that posts to its own address: a form, or just a question to confirm."""
    return render(request, "panel/ask.html", title, button=button, text=text, form=form, back=back)


class ModelAdmin(unfold.ModelAdmin):  # type: ignore[misc]
    """A model's pages. Whatever is added, changed, deleted or done to a selection is audited."""

    section: Section | None = "System"  # None keeps it out of the sidebar
    title = ""  # in the sidebar, if not the model's plural
    icon = "table"
    position = 50
    intro = ""  # a sentence above the list
    add_label = ""  # on the button, if not "Add" and the model's name
    deletion_note = ""  # what else goes, for the page that asks

    delete_confirmation_template = delete_selected_confirmation_template = "panel/delete.html"
    list_before_template = "panel/intro.html"
    list_per_page = 50
    warn_unsaved_form = True

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django lets any column be filtered on, and so a hidden one be spelled out."""
        offered = [getattr(each, "parameter_name", each) for each in self.list_filter]
        return _FILTERS_OWN.sub("", lookup) in offered

    def formfield_for_dbfield(
        self, db_field: "Field[Any, Any]", request: HttpRequest, **options: Any
    ) -> Any:
        if isinstance(db_field, TextField):
            options.setdefault("max_length", db_field.max_length or MAX_TEXT)
        return super().formfield_for_dbfield(db_field, request, **options)

    def log_addition(self, request: HttpRequest, obj: Model, message: object) -> None:
        audit.record(request.user, f"{self.opts.model_name}.add", obj, str(message))

    def log_change(self, request: HttpRequest, obj: Model, message: object) -> None:
        audit.record(request.user, f"{self.opts.model_name}.change", obj, str(message))

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> None:
        for obj in queryset:
            audit.record(request.user, f"{self.opts.model_name}.delete", obj)

    def construct_change_message(
        self, request: HttpRequest, form: "ModelForm[Any]", formsets: Any, add: bool = False
    ) -> str:
        changes = changes_in(form)
        changes += [
            str(rows.model._meta.verbose_name_plural)
            for rows in formsets or ()
            if rows.has_changed()
        ]
        return "; ".join(changes)

    def response_action(self, request: HttpRequest, queryset: Any) -> HttpResponse | None:
        """An action that answers with a page of its own has only asked, and is not recorded."""
        action = request.POST.get("action", "")
        if action == "delete_selected":  # records each deletion, once confirmed
            with transaction.atomic():
                return cast(HttpResponse | None, super().response_action(request, queryset))
        everything = request.POST.get("select_across") in ("1", "True")
        chosen = queryset.filter(pk__in=request.POST.getlist("_selected_action"))
        with transaction.atomic():
            names = "all that matched" if everything else ", ".join(map(str, chosen))
            response: HttpResponse | None = super().response_action(request, queryset)
            if response is not None and not isinstance(response, TemplateResponse):
                audit.record(request.user, f"{self.opts.model_name}.{action}", names)
        return response

    def get_deleted_objects(self, objs: Iterable[Model], request: HttpRequest) -> tuple[Any, ...]:
        """Django would list all that goes with them, and a conversation's name is chat text."""
        names = [str(obj) for obj in objs]
        allowed = all(self.has_delete_permission(request, obj) for obj in objs)
        lacking = set() if allowed else {self.opts.verbose_name}
        return names, {self.opts.verbose_name_plural: len(names)}, lacking, []

    def history_view(self, request: HttpRequest, *_: object, **__: object) -> HttpResponse:
        if not request.user.is_superuser:
            raise PermissionDenied
        return HttpResponseRedirect(reverse("admin:panel_auditevent_changelist"))


class ReadOnlyAdmin(ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


def changes_in(form: "ModelForm[Any]") -> list[str]:
    return [_change(form, name) for name in form.changed_data]


def _change(form: "ModelForm[Any]", name: str) -> str:
    """Numbers, switches and choices are given with their values. Free text may be a secret."""
    field, value = form[name], form.cleaned_data.get(name)
    if hasattr(field.field, "queryset"):
        chosen = value if isinstance(value, Iterable) else filter(None, [value])
        return f"{field.label}: {', '.join(map(str, chosen)) or 'none'}"
    if isinstance(value, int | float | None) or hasattr(field.field, "choices"):
        before, after = ("none" if each in (None, "") else each for each in (field.initial, value))
        return f"{field.label}: {before} → {after}"
    return str(field.label)
