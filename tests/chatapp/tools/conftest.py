import pytest

from tests.support.tool_servers import all_tools


@pytest.fixture(scope="module")
def servers(embedded):
    with all_tools(embedded.console) as running:
        yield running


@pytest.fixture
def notes(servers):
    servers.notes.notes.clear()
    servers.notes.stalls = False
    return servers.notes
