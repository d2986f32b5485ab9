import pytest

from chatapp.accounts.models import User


@pytest.fixture
def user(db):
    return User.objects.create(username="owner")


@pytest.fixture
def stranger(db):
    return User.objects.create(username="stranger")
