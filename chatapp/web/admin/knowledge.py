from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat

from chatapp.knowledge import bases
from chatapp.knowledge.models import KnowledgeBase
from chatapp.web.panel.pages import ReadOnlyAdmin


@admin.register(KnowledgeBase)
class KnowledgeBaseAdmin(ReadOnlyAdmin):
    section = "Answers"
    icon = "library_books"
    intro = (
        "People make these in the app. Here you can see their size and delete them, not read them."
    )
    fields = ["name", "owner", "groups", "created_at"]
    list_display = ["name", "owner", "shared_with", "files", "room"]
    search_fields = ["name", "owner__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return bases.counted(KnowledgeBase.objects.order_by("name")).prefetch_related("groups")

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return bool(request.user.is_superuser)

    def delete_model(self, request: HttpRequest, obj: KnowledgeBase) -> None:
        bases.delete(obj.owner, obj.pk)

    def shared_with(self, base: KnowledgeBase) -> str:
        return ", ".join(map(str, base.groups.all())) or "Nobody"

    def files(self, base: Any) -> str:
        states = {"being read": base.reading_count, "unreadable": base.failed_count}
        notes = [f"{count:,} {state}" for state, count in states.items() if count]
        return ", ".join([f"{base.file_count:,}", *notes])

    @admin.display(description="Size", ordering="size")
    def room(self, base: Any) -> str:
        return filesizeformat(base.size)
