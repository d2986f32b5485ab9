"""What the apps build their pages from."""

import copy
import re
import secrets
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, cast

from django.contrib import admin
from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Field, Model, TextField
from django.forms import BaseForm, ModelForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from unfold import admin as unfold

from chatapp.accounts import audit
from chatapp.web.panel import changes, stale
from chatapp.web.panel.site import PanelSite, Section, SidebarItem, View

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
        entry = SidebarItem(section, position, title, icon, f"admin:{name}") if section else None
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
    makes_secret: bool = False,
) -> HttpResponse:
    """A page that posts to its own address: a form, or just a question to confirm.

    With `makes_secret`, what it sends takes effect once, however often it is sent.
    """
    page = {"button": button, "text": text, "form": form, "back": back}
    seen = stale.snapshot(form) if isinstance(form, ModelForm) else None
    once = secrets.token_urlsafe() if makes_secret else None
    return render(request, "panel/ask.html", title, seen=seen, once=once, **page)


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
    change_form_template = "panel/change_form.html"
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

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: dict[str, Any] | None = None,
    ) -> HttpResponse:
        """A Save overwrites nothing that its admin has not seen."""
        context = dict(extra_context or {})
        is_saving = request.method == "POST"
        with transaction.atomic() if is_saving else nullcontext():
            obj = self.get_object(request, unquote(object_id)) if object_id else None
            if obj and self.has_change_permission(request, obj):
                if is_saving:  # The second of two at once waits here, and then reads again.
                    list(self.model._base_manager.select_for_update().filter(pk=obj.pk))
                    obj = self.get_object(request, unquote(object_id or "")) or obj
                context["seen"] = stale.snapshot(*self._as_stored(request, obj))
                if is_saving:
                    vars(request)["stored"] = context["seen"]
            response: HttpResponse = super().changeform_view(request, object_id, form_url, context)
        return response

    def get_form(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        form = super().get_form(request, *args, **options)
        if "stored" not in vars(request):
            return form
        stored: stale.Snapshot = vars(request)["stored"]

        class Checked(form):  # type: ignore[misc, valid-type]
            def full_clean(self) -> None:
                super().full_clean()
                if objection := stored.objection(request, self):
                    self.add_error(None, objection)

        return Checked

    def _as_stored(self, request: HttpRequest, obj: Model) -> tuple[BaseForm, list[Any]]:
        """The form and inlines of its page, as they would be if it were opened now."""
        opening = copy.copy(request)
        opening.method = "GET"
        fields = flatten_fieldsets(self.get_fieldsets(opening, obj))
        form = self.get_form(opening, obj, change=True, fields=fields)(instance=obj)
        return form, self._create_formsets(opening, obj, change=True)[0]

    def log_addition(self, request: HttpRequest, obj: Model, message: object) -> None:
        audit.record(request.user, f"{self.opts.model_name}.add", obj, str(message))

    def log_change(self, request: HttpRequest, obj: Model, message: object) -> None:
        audit.record(request.user, f"{self.opts.model_name}.change", obj, str(message))

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> None:
        for obj in queryset:
            is_editable = self.has_change_permission(request, obj)
            held = changes.summary(self._as_stored(request, obj)[0], "; ") if is_editable else ""
            audit.record(request.user, f"{self.opts.model_name}.delete", obj, held)

    def construct_change_message(
        self, request: HttpRequest, form: "ModelForm[Any]", formsets: Any, add: bool = False
    ) -> str:
        rows = [change for rows in formsets or () for change in changes.changes_in_rows(rows)]
        return "; ".join(changes.changes_in(form) + rows) or "Nothing changed"

    def response_action(self, request: HttpRequest, queryset: Any) -> HttpResponse | None:
        """An action that answers with a page of its own has only asked, and is not recorded."""
        action = request.POST.get("action", "")
        if action == "delete_selected":  # records each deletion, once confirmed
            with transaction.atomic():
                return cast(HttpResponse | None, super().response_action(request, queryset))
        everything = request.POST.get("select_across") in ("1", "True")
        chosen = queryset.filter(pk__in=request.POST.getlist("_selected_action"))
        with transaction.atomic():
            names = [str(obj) for obj in (queryset if everything else chosen)]
            response: HttpResponse | None = super().response_action(request, queryset)
            if response is not None and not isinstance(response, TemplateResponse):
                for name in names:
                    audit.record(request.user, f"{self.opts.model_name}.{action}", name)
        return response

    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Model]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)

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


class FixedRowsAdmin(ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


class ReadOnlyAdmin(FixedRowsAdmin):
    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


def may_save(request: HttpRequest, form: BaseForm) -> bool:
    """`is_valid`, for a form from `ask` that edits what another admin may have changed since."""
    if form.is_bound and (objection := stale.snapshot(form).objection(request, form)):
        form.add_error(None, objection)
    return form.is_valid()
