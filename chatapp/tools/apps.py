from django.apps import AppConfig
from django.db import transaction
from django.db.models.signals import post_save, pre_delete


class ToolsConfig(AppConfig):
    name = "chatapp.tools"

    def ready(self) -> None:
        from chatapp.knowledge.models import File
        from chatapp.tools import program_files
        from chatapp.tools.models import McpServer

        pre_delete.connect(program_files.file_deleted, File)
        post_save.connect(_server_saved, McpServer)


def _server_saved(**_: object) -> None:
    from chatapp.tools import toolbox

    transaction.on_commit(toolbox.refresh, robust=True)
