from tests.chatapp.policies.people import bob, model, server  # noqa: F401
