import pytest

from chatapp.accounts.models import User
from chatapp.knowledge import outlines
from chatapp.knowledge.models import File, Passage

HEADINGS = [
    "Manual",
    "Manual > 1. Scope",
    "Manual > 2. Term",
    "Manual > 2. Term > 2.1 Renewal",
    "Manual > 12. Term of payment",
    "Manual > 第3章 费用",
]


@pytest.fixture
def file(db):
    file = File.objects.create(owner=User.objects.create(username="ada"), name="a.md", size=1)
    Passage.objects.bulk_create(
        Passage(file=file, number=at, heading=heading, digest=at, text="Words.")
        for at, heading in enumerate(HEADINGS)
    )
    return file


def test_sections_are_found_by_heading_or_number_with_their_subsections(file):
    wanted = {
        "2. Term": [2, 3],
        "chapter 2": [2, 3],
        "2.1": [3],
        "12. term of payment": [4],
        "1. Scope, 2.1 Renewal": [1, 3],
        "Manual > 2. Term": [2, 3],
        "renewal": [3],
        "第3章": [5],
        "chapter 7": [],
        "": [],
    }
    found = {names: [row.number for row in outlines.under(file, names)] for names in wanted}
    assert found == wanted


def test_an_outline_loses_depth_and_then_its_end_to_fit(file):
    assert "    2.1 Renewal" in outlines.of(file, 500)
    shallow = outlines.of(file, 30)
    assert ("第3章" in shallow, "Renewal" in shallow) == (True, False)
    assert outlines.of(file, 17).endswith("2. Term\n… and 2 more")
