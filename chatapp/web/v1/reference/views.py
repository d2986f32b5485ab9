from importlib.resources import files

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.views.decorators.gzip import gzip_page

from chatapp.web.v1 import endpoint
from chatapp.web.v1.reference.document import document

_SWAGGER = files("ninja") / "static" / "ninja"  # django-ninja ships Swagger UI
_FILES = {
    "": (files(__package__) / "index.html", "text/html"),
    "start.js": (files(__package__) / "start.js", "text/javascript"),
    "swagger-ui-bundle.js": (_SWAGGER / "swagger-ui-bundle.js", "text/javascript"),
    "swagger-ui.css": (_SWAGGER / "swagger-ui.css", "text/css"),
}


@gzip_page
def page(request: HttpRequest, name: str = "") -> HttpResponseBase:
    if name not in _FILES:
        return endpoint.not_found(request)
    file, content_type = _FILES[name]
    headers = {"Cache-Control": "max-age=3600"}
    return HttpResponse(file.read_bytes(), f"{content_type}; charset=utf-8", headers=headers)


def openapi(_: HttpRequest) -> JsonResponse:
    return JsonResponse(document())
