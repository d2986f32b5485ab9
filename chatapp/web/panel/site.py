"""Who may enter the panel, what its sidebar holds, and how its refusals look."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Literal, get_args
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from django.views.decorators.http import require_POST
from unfold.sites import UnfoldAdminSite

from chatapp.accounts import sign_in
from chatapp.base.errors import RefusalError
from chatapp.web.panel import once
from chatapp.web.panel.templatetags.panel import model_admin

Section = Literal[
    "Overview", "Moderation", "People", "Limits", "Models", "Tools", "Answers", "System"
]
View = Callable[..., HttpResponse]

# Unfold's Alpine evaluates its attributes, and its templates have inline styles. No inline script
# runs, and nothing is loaded from or sent to another host.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class SidebarItem:
    """A line of the sidebar."""

    section: Section
    position: int
    title: str
    icon: str  # a Material Symbol
    url_name: str


class PanelSite(UnfoldAdminSite):  # type: ignore[misc]
    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.pages: list[URLPattern] = []
        self.page_entries: list[SidebarItem] = []

    def extra_urls(self) -> list[URLPattern]:
        return self.pages

    def add_page(self, route: str, name: str, view: View, entry: SidebarItem | None) -> None:
        def for_admins(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if not request.user.is_superuser:
                raise PermissionDenied
            return view(request, **arguments)

        self.pages.append(path(route, self.admin_view(for_admins), name=name))
        if entry:
            self.page_entries.append(entry)

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        @wraps(view)
        def unrepeated(request: HttpRequest, *args: Any, **arguments: Any) -> HttpResponse:
            run = partial(view, request, *args, **arguments)
            if "once" in request.POST:
                return once.answer(request, run, partial(self.each_context, request))
            return run()

        guarded = super().admin_view(unrepeated, cacheable)

        @wraps(guarded)
        def framed(request: HttpRequest, *args: Any, **arguments: Any) -> HttpResponse:
            if not request.user.is_authenticated:
                return _to_sign_in(request.get_full_path())
            try:
                if not self._may_open(request):
                    raise PermissionDenied
                response: HttpResponse = guarded(request, *args, **arguments)
            except PermissionDenied:
                response = self._refusal(request, 403, "Your role does not include this page.")
            except Http404:
                response = self._refusal(request, 404, "There is nothing at this address.")
            except RefusalError as refusal:
                if request.method != "POST":
                    response = self._refusal(request, refusal.status, str(refusal))
                else:
                    messages.error(request, str(refusal))
                    response = HttpResponseRedirect(request.get_full_path())
            response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
            return response

        return framed

    def index(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:
        if entries := self._entries(request):
            return HttpResponseRedirect(reverse(entries[0].url_name))
        raise PermissionDenied

    def app_index(self, request: HttpRequest, app_label: str, **_: object) -> HttpResponse:
        return self.index(request)

    def login(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:
        """The app's sign-in is the only one, so its throttle and second factor always apply."""
        return _to_sign_in(reverse("admin:index"))

    def logout(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:
        return _sign_out(request)

    def password_change(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:
        raise Http404

    password_change_done = password_change

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        sections: dict[str, list[dict[str, Any]]] = {}
        for entry in self._entries(request):
            link = reverse(entry.url_name)
            item = {"title": entry.title, "icon": entry.icon, "link": link, "has_permission": True}
            item["active"] = request.path.startswith(link)
            sections.setdefault(entry.section, []).append(item)
        return [{"title": title, "items": items} for title, items in sections.items()]

    def _may_open(self, request: HttpRequest) -> bool:
        """Asked here, so that a view which a ModelAdmin adds or replaces cannot forget to."""
        pages = model_admin(request)
        return bool(
            self.has_permission(request)
            and (pages is None or pages.has_view_or_change_permission(request))
        )

    def _entries(self, request: HttpRequest) -> list[SidebarItem]:
        entries = list(self.page_entries) if request.user.is_superuser else []
        for model, pages in self._registry.items():
            if pages.section and pages.has_view_or_change_permission(request):
                title = pages.title or capfirst(model._meta.verbose_name_plural)
                name = f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist"
                entries.append(SidebarItem(pages.section, pages.position, title, pages.icon, name))
        order = get_args(Section)
        return sorted(entries, key=lambda e: (order.index(e.section), e.position, e.title))

    def _refusal(self, request: HttpRequest, status: int, message: str) -> HttpResponse:
        title = "Not found" if status == 404 else "Not available"
        context = self.each_context(request) | {"title": title, "message": message}
        context["is_nav_sidebar_enabled"] = self.has_permission(request)
        return TemplateResponse(request, "panel/refusal.html", context, status=status)


def _to_sign_in(destination: str) -> HttpResponse:
    base = f"{settings.CONFIG.base_path}/"
    return HttpResponseRedirect(f"{base}?{urlencode({'next': destination.removeprefix(base)})}")


@require_POST
def _sign_out(request: HttpRequest) -> HttpResponse:
    sign_in.end(request)
    return HttpResponseRedirect(f"{settings.CONFIG.base_path}/")
