from django.apps import AppConfig
from django.db.models.signals import pre_delete


class ToolsConfig(AppConfig):
    name = "chatapp.tools"

    def ready(self) -> None:
        from chatapp.tools import purging

        pre_delete.connect(purging.file_deleted, "knowledge.File")
