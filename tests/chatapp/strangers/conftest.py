from tests.chatapp.browsers import root  # noqa: F401
