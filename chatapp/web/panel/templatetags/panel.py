from typing import Any

from django import template
from django.http import HttpRequest

register = template.Library()


@register.filter
def model_admin(request: HttpRequest) -> Any:
    """The ModelAdmin whose page this is, if any. Django gives it only to a list's template."""
    return getattr(request.resolver_match and request.resolver_match.func, "model_admin", None)
