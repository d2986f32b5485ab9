from django.apps import AppConfig
from django.db.models.signals import post_delete


class AnswersConfig(AppConfig):
    name = "chatapp.answers"

    def ready(self) -> None:
        from chatapp.answers import store
        from chatapp.knowledge.models import Entry

        post_delete.connect(store.file_left, Entry)
