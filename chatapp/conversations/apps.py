from django.apps import AppConfig
from django.db.backends.signals import connection_created

from chatapp.conversations import words


class ConversationsConfig(AppConfig):
    name = "chatapp.conversations"

    def ready(self) -> None:
        connection_created.connect(words.register)
