import pytest

from tests.support.engines import EngineProcess, official_client


@pytest.fixture(scope="session")
def real_engine():
    flags = ["--context", "8000", "--kv-tokens", "7168", "--max-running", "3", "--max-queued", "3"]
    with EngineProcess(*flags) as engine:
        yield engine


@pytest.fixture(scope="session")
def real_client(real_engine):
    with official_client(real_engine.url) as client:
        yield client
