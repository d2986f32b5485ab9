from django import template
from django.http import HttpRequest

register = template.Library()


@register.filter
def sidebar_title(request: HttpRequest) -> str:
    """What the sidebar calls the model whose page this is, if it has a name of its own there."""
    view = request.resolver_match.func if request.resolver_match else None
    return str(getattr(getattr(view, "model_admin", None), "title", ""))
