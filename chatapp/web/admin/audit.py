from django.contrib import admin

from chatapp.accounts.models import AuditEvent
from chatapp.web.panel.pages import ReadOnlyAdmin


@admin.register(AuditEvent)
class AuditEventAdmin(ReadOnlyAdmin):
    title = "Audit log"
    icon = "history"
    position = 90
    intro = "What admins and moderators did. Nobody can change or delete an entry from here."
    fields = list_display = ["at", "actor_name", "action", "target", "detail"]
    list_filter = ["at", "actor_name", "action"]
    search_fields = ["actor_name", "action", "target", "detail"]
