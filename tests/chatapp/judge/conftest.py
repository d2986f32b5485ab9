from tests.chatapp.catalog.conftest import bob, model, root, server  # noqa: F401
