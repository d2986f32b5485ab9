import pytest

from tests.chatapp.policies.people import bob, model, server  # noqa: F401
from tests.support.panel import Admin


@pytest.fixture
def root(transactional_db, model):  # noqa: F811
    return Admin()
