from django.apps import AppConfig
from django.db.models.signals import pre_delete


class ToolsConfig(AppConfig):
    name = "chatapp.tools"

    def ready(self) -> None:
        from chatapp.knowledge.models import File
        from chatapp.tools import program_files

        pre_delete.connect(program_files.file_deleted, File)
