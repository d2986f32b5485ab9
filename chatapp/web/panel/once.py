"""Pages that make a secret. A double click or a reload shows the same one, and makes no other."""

import json
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from chatapp.accounts.keys import digest
from chatapp.accounts.models import Receipt
from chatapp.accounts.sealing import seal, unseal

SHOWN_FOR = timedelta(minutes=15)
_TEMPLATE = "panel/secret.html"
_PAGE = ("title", "text", "secret", "back")
_TOO_LATE = "This was made earlier and is not shown again. Reloading has changed nothing."


def answer(
    request: HttpRequest, view: Callable[[], HttpResponse], frame: Callable[[], dict[str, object]]
) -> HttpResponse:
    """`ask` gives the form a random `once`, which is not stored, and so can seal the answer."""
    sent = json.dumps([request.user.pk, request.path, sorted(request.POST.lists())])
    with transaction.atomic():
        # The second of two at once waits here for the first.
        receipt, is_first = Receipt.objects.get_or_create(digest=digest(sent))
        if is_first:
            response = view()
            if isinstance(response, TemplateResponse) and response.template_name == _TEMPLATE:
                page = {name: (response.context_data or {})[name] for name in _PAGE}
                receipt.sealed_page = seal(json.dumps(page), sent)
                receipt.save()
            else:
                receipt.delete()
            return response
    page = json.loads(unseal(receipt.sealed_page, sent))
    if timezone.now() - receipt.at > SHOWN_FOR:
        page |= {"text": _TOO_LATE, "secret": ""}
    return TemplateResponse(request, _TEMPLATE, frame() | page)
