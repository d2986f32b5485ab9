"""The small model that the engine suggests beside its default, as a choice in the chat's menu."""

from django.db import transaction

from chatapp.catalog.models import Entry

_CONTEXT = 8192


@transaction.atomic
def add(name: str) -> None:
    """It is offered at once and downloaded on first use. If that fails, the default answers."""
    own = Entry.built_in()
    rows = Entry.objects.filter(pk=own.pk).exclude(quick_model=name)
    is_first = rows.update(quick_model=name)
    if is_first and not Entry.objects.filter(kind=Entry.Kind.HOSTED, source=name).exists():
        Entry.objects.get_or_create(
            name=name,
            defaults={
                "kind": Entry.Kind.HOSTED,
                "source": name,
                "context_length": _CONTEXT,
                "fallback": own,
                "is_watched": False,  # or the watch would download it
            },
        )
