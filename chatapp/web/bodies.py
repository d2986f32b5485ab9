"""How large a request's body may be, by its route. deploy/nginx.conf allows a little more."""

import re
from dataclasses import dataclass

from django.conf import settings

from chatapp.transfer.limits import MAX_FILE_BYTES
from chatapp.web.v1 import transcriptions
from retrieval.reading import LIMITS

_FORM_BYTES = 1 << 20  # for a form's boundaries and other fields


@dataclass(frozen=True)
class Bound:
    what: str
    stated: int  # bytes
    spare: int = _FORM_BYTES

    @property
    def size(self) -> int:
        return self.stated + self.spare

    @property
    def refusal(self) -> str:
        amount = f"{self.stated >> 30} GB" if self.stated >> 30 else f"{self.stated >> 20} MB"
        return f"{self.what} can be at most {amount}."


PLAIN = Bound("A request", settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0, spare=0)
_UPLOADS = {
    r"/(v1|api|api/knowledge-bases/[^/]+)/files": Bound("A file", LIMITS.file_bytes),
    r"/v1/audio/transcriptions": Bound("A recording", transcriptions.MAX_BYTES),
    r"/api/imports": Bound("An import", MAX_FILE_BYTES),
}


def bound_for(method: str, path: str) -> Bound:
    """`path` is without the base path."""
    fitting = (bound for route, bound in _UPLOADS.items() if re.fullmatch(route, path))
    return next(fitting, PLAIN) if method == "POST" else PLAIN
