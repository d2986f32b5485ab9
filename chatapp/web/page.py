"""The built front end: its files, compressed and cacheable, and its page for every other path."""

import gzip
import hashlib
import mimetypes
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import get_conditional_response
from django.utils.deprecation import MiddlewareMixin
from django.utils.html import escape
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from chatapp.web.api import failures
from chatapp.web.api.auth import bearer_key

ROOT = Path(__file__).resolve().parents[1] / "static" / "app"

_BUILT_NAME = re.compile(r"([\w-][\w.-]{0,150}/){0,3}[\w-][\w.-]{0,150}", re.ASCII)
_HASHED = "assets/"
# The system's own table can be missing or wrong, and browsers refuse a script of the wrong type.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("text/javascript", ".js")
_TYPES.add_type("font/woff2", ".woff2")


@dataclass(frozen=True)
class _File:
    plain: bytes
    gzipped: bytes | None  # None where it would save little
    content_type: str
    etag: str


@csrf_exempt
@require_safe
def serve(request: HttpRequest, name: str) -> HttpResponseBase:
    path = ROOT / name
    if not (_BUILT_NAME.fullmatch(name) and path.is_file()):
        if name.startswith(_HASHED):
            return failures.not_found(request)
        path = ROOT / "index.html"
        if not path.is_file():
            return failures.response(503, "unavailable", "The front end is not built. Use ./run.")
    return send(request, path, immutable=name.startswith(_HASHED))


class ExplainToBrowser(MiddlewareMixin):
    """A link to a file or an export that is refused opens the app's page, which says why."""

    def process_response(self, request: HttpRequest, answer: HttpResponseBase) -> HttpResponseBase:
        is_visit = (
            request.method == "GET"
            and answer.status_code >= 400
            and request.path_info.startswith("/api/")
            and bearer_key(request.headers.get("Authorization", "")) is None
            and request.get_preferred_type(["application/json", "text/html"]) == "text/html"
        )
        path = ROOT / "index.html"
        if not (is_visit and isinstance(answer, HttpResponse) and path.is_file()):
            return answer
        page = _load(path, path.stat().st_mtime_ns, settings.CONFIG.base_path)
        refusal = f'<head><meta name="refusal" content="{escape(answer.text)}">'
        answer.content = page.plain.replace(b"<head>", refusal.encode(), 1)
        answer["Content-Type"] = page.content_type
        return answer


def send(request: HttpRequest, path: Path, *, immutable: bool) -> HttpResponseBase:
    file = _load(path, path.stat().st_mtime_ns, settings.CONFIG.base_path)
    compress = file.gzipped is not None and "gzip" in request.headers.get("Accept-Encoding", "")
    response = HttpResponse(file.gzipped if compress else file.plain, file.content_type)
    if compress:
        response["Content-Encoding"] = "gzip"
    response["Content-Length"] = len(response.content)
    response["ETag"], response["Vary"] = file.etag, "Accept-Encoding"
    response["Cache-Control"] = "public, max-age=31536000, immutable" if immutable else "no-cache"
    return get_conditional_response(request, etag=file.etag, response=response) or response


@lru_cache(maxsize=512)
def _load(path: Path, _modified: int, base_path: str) -> _File:
    plain = path.read_bytes()
    if path.name == "index.html":
        plain = plain.replace(b"<head>", f'<head><base href="{base_path}/">'.encode(), 1)
    content_type = _TYPES.guess_type(path.name)[0] or "application/octet-stream"
    if content_type.startswith("text/"):
        content_type += "; charset=utf-8"
    gzipped = gzip.compress(plain, mtime=0)
    etag = f'W/"{hashlib.sha256(plain).hexdigest()[:20]}"'
    return _File(plain, gzipped if len(gzipped) < 0.9 * len(plain) else None, content_type, etag)
