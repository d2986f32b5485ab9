import pytest

from benchmarks.fidelity import opendocument
from benchmarks.fidelity.comparison import compare
from benchmarks.fidelity.reference import Reference, Zone, plain_span
from retrieval.reading.omissions import Omitted

DOCUMENT = """<document><styles>
<style name="up"><text-properties text-position="super 58%"/></style>
<style name="gone"><text-properties text-line-through-style="solid"/></style>
<style name="secret"><text-properties display="none"/></style>
</styles><body><text>
<p>10<span style-name="up">6</span> cells in <span style-name="gone">30</span>60 days</p>
<p style-name="secret">Salary</p>
<table><table-row><table-cell value="0.1234"><p>12%</p></table-cell>
<table-cell date-value="2025-03-04"><p>4 Mar 25</p></table-cell></table-row></table>
</text></body></document>"""
FAITHFUL = "10⁶ cells in ~~30~~60 days\n12.34% | 2025-03-04"


def silent(reference, ours, *reported):
    return [each.kind for each in compare(reference, ours, reported) if not each.is_reported]


def saying(text, zone=Zone.BODY):
    return Reference([plain_span(text, zone)])


@pytest.fixture
def document(tmp_path):
    (path := tmp_path / "export.fodt").write_text(DOCUMENT)
    return Reference(opendocument.read(path, "", has_sheets=False))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("TOTAL: 1,200.50", "Total | 1200.5"), ("−$5", "$ | -5"), ("ﬁne", "fine, and more")],
)
def test_spellings_of_one_meaning_are_equal(theirs, ours):
    assert compare(saying(theirs), ours, ()) == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("50 µg", "50 g"),
        ("−20", "20"),
        ("5±1", "5 1"),
        ("€5", "$5"),
        ("4.6", "4.5999999999999996"),
        ("☐ yes ☒ no", "yes no"),
        ("not now, not ever", "now, not ever"),
    ],
)
def test_a_lost_sign_digit_or_repetition_is_a_difference(theirs, ours):
    assert silent(saying(theirs), ours) == ["missing"]


def test_a_cell_that_shows_nothing_does_not_use_up_the_value_of_another(tmp_path):
    cells = '<table-cell value="7"><p/></table-cell><table-cell value="7" formula="A1"><p>7</p>'
    (path := tmp_path / "export.fods").write_text(
        f"<document><body><table><table-row>{cells}</table-cell></table-row></table></body></document>"
    )
    reference = Reference(opendocument.read(path, "", has_sheets=False))
    assert (silent(reference, "7"), silent(reference, "")) == ([], ["missing"])


def test_a_report_excuses_only_what_it_names():
    assert silent(saying("Sales"), "", Omitted.PICTURE, Omitted.CHART) == ["missing"]
    assert silent(saying("Sales", Zone.CHART), "", Omitted.PICTURE) == ["missing"]
    assert silent(saying("Sales", Zone.CHART), "", Omitted.CHART) == []


def test_no_report_excuses_a_changed_number(document):
    reported = (Omitted.HIDDEN_TEXT, Omitted.UNKNOWN)
    assert silent(document, FAITHFUL, *reported) == []
    assert silent(document, FAITHFUL.replace("⁶", "6"), *reported) == ["fused into 106"]
    assert silent(document, FAITHFUL.replace("~~", " "), *reported) == ["without its mark"]


def test_a_cell_may_be_as_shown_or_as_stored_but_keeps_its_unit(document):
    assert silent(document, FAITHFUL.replace("12.34", "12"), Omitted.HIDDEN_TEXT) == []
    assert silent(document, FAITHFUL.replace("12.34%", "0.1234"), Omitted.HIDDEN_TEXT)


def test_hidden_text_must_be_left_out_and_reported(document):
    assert silent(document, FAITHFUL) == ["left out"]
    assert silent(document, f"{FAITHFUL} Salary", Omitted.HIDDEN_TEXT) == ["exposed"]
