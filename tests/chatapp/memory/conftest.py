from tests.chatapp.history.chats import chat, engine, server  # noqa: F401
