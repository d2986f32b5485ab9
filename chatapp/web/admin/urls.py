"""The panel's pages, and its static files straight from the installed packages."""

from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from django.contrib import admin
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView

from chatapp.web import page
from chatapp.web.api import failures


@require_safe
def static_file(request: HttpRequest, name: str) -> HttpResponseBase:
    found = finders.find(name)
    if found and Path(found).is_file():
        return page.send(request, Path(found), immutable=False)
    return failures.not_found(request)


@require_safe
def display_font(request: HttpRequest) -> HttpResponseBase:
    """The app's own, whose name has a hash that a style sheet cannot know."""
    if font := next(page.ROOT.glob("assets/fraunces-latin-400-*.woff2"), None):
        return page.send(request, font, immutable=False)
    return failures.not_found(request)


for module in walk_packages([str(Path(__file__).parent)], f"{__package__}."):
    import_module(module.name)

urlpatterns = [
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/static/panel/display.woff2", display_font),
    re_path(r"^admin/static/(?P<name>(?:[\w-]{1,50}/){1,6}[a-zA-Z0-9][\w.-]{0,60})$", static_file),
    path("admin/", admin.site.urls),
]
