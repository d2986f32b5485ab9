from django.apps import AppConfig
from django.db.models.signals import post_delete, pre_delete


class KnowledgeConfig(AppConfig):
    name = "chatapp.knowledge"

    def ready(self) -> None:
        """Signals, since files also go by cascade: with an account, a chat or a knowledge base."""
        from chatapp.knowledge import choices, models, purging, tool_results

        pre_delete.connect(purging.file_deleted, models.File)
        pre_delete.connect(tool_results.file_deleted, models.File)
        pre_delete.connect(purging.table_store_deleted, models.TableStore)
        pre_delete.connect(choices.base_deleted, models.KnowledgeBase)
        post_delete.connect(purging.file_released, models.Attachment)
        post_delete.connect(purging.file_released, models.Entry)
