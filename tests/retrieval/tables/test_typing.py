from datetime import datetime
from decimal import Decimal

import pytest

from retrieval.tables.cells import Cell
from tests.support.stored_tables import stored


@pytest.fixture
def column(tmp_path):
    def column(*cells, beside="x", **options):
        rows = [["item", cell, beside] for cell in cells]
        return stored(tmp_path, "Name|Value|Other", *rows, **options)

    return column


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("1.234,56", "1234.56", ""),
        ("1,234.56", "1234.56", ""),
        ("1\u202f234", "1234", ""),
        ("1’234.5", "1234.5", ""),
        ("1,23,456", "123456", ""),
        ("0,125", "0.125", ""),
        (".5", "0.5", ""),
        ("(500)", "-500", ""),
        ("($1,200)", "-1200", "$"),
        ("$ (75)", "-75", "$"),
        ("−5", "-5", ""),
        ("5-", "-5", ""),
        ("-$5", "-5", "$"),
        ("HK$45", "45", "HK$"),
        ("5 kr", "5", "kr"),
        ("CHF 5.–", "5", "CHF"),
        ("Rs. 40", "40", "Rs."),
        ("12,5 %", "12.5", "%"),
        ("5 m²", "5", "m²"),
        ("١٢٫٥", "12.5", ""),
        ("१२३", "123", ""),
        ("$250[^1]", "250", "$"),
        ("$250¹", "250", "$"),
        ("**155**", "155", ""),
        ("~~30~~ 60", "60", ""),
        ("10⁶", "1000000", ""),
        ("2.5×10⁻³", "0.0025", ""),
        ("1.5E+3", "1500", ""),
        ("9" * 25 + ".01", "9" * 25 + ".01", ""),
    ],
)
def test_a_number_is_read_as_any_country_writes_it(column, text, value, unit):
    found = column(text, text)
    assert found.select("(v1, u1)") == [(Decimal(value), unit)] * 2
    assert not found.table.columns[1].doubt


def test_what_the_file_stores_counts_rather_than_what_it_shows(column):
    found = column(Cell("3 €", "2.75", "€"), Cell("~~9 €~~", "9", "€"), "4 kr", "5")
    assert found.select("v1") == [Decimal("2.75"), None, 4, 5]
    assert found.table.columns[1].units == ("€", "kr", "")


@pytest.mark.parametrize(
    ("cells", "options", "value", "is_doubted"),
    [
        (["1,234", "3.5"], {}, "1234", False),
        (["1,234", "3,5"], {}, "1.234", False),
        (["1,234", "950"], {}, "1234", False),
        (["1.234", "2.500"], {"beside": "0,75"}, "1234", False),
        (["1,234", "2,500"], {"decimal_mark": "."}, "1234", False),
        (["1.234", "950"], {"decimal_mark": ","}, "1234", False),
        (["1.234", "2.500"], {"decimal_mark": ","}, "1234", True),
        (["1,234", "2,500"], {}, "1234", True),
        (["1.234", "2.500"], {}, "1.234", True),
        (["1,5", "2.5"], {}, "1.5", True),
    ],
)
def test_an_ambiguous_number_is_settled_or_doubted(column, cells, options, value, is_doubted):
    found = column(*cells, **options)
    assert found.select("v1")[0] == Decimal(value)
    assert bool(found.table.columns[1].doubt) == is_doubted


def test_the_last_row_of_a_long_column_can_settle_it(column):
    assert column(*["1.250"] * 12_000, "7,5").select("v1", "row = 1") == [1250]


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "10001"],
        [Cell("00501", "501"), Cell("10001", "10001")],
        ["4111111111111111", "5"],
        ["Room 5", "Room 7"],
        ["R1", "R2"],
        ["1st", "2nd"],
        ["3 May", "9 June"],
        ["1.2.10", "1.3.11"],
        ["2010-11", "2011-12"],
        ["red", "green", "blue", "5"],
    ],
    ids=str,
)
def test_identifiers_and_names_stay_text(column, cells):
    assert column(*cells).table.columns[1].type == "text"


def test_placeholders_leave_a_column_numeric_and_an_unread_figure_is_named(column):
    found = column("5", "n/a", "–", "n/a", "n/a", "8")
    assert found.select("v1") == [5, None, None, None, None, 8]
    assert not found.table.columns[1].doubt
    assert '"2³"' in column("5", "2³", "8").table.columns[1].doubt


def test_one_day_and_two_days_have_one_unit(column):
    assert column("1 day", "12 days").table.columns[1].units == ("days",)


def test_a_currency_written_only_at_the_top_and_the_total_holds_for_all_rows(column):
    assert column("$1,270", "431", "96", "$1,797").select("u1") == ["$"] * 4
    assert column("$1,270", "431", "$96", "17").select("u1") == ["$", "", "$", ""]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15",
        "15/03/2024",
        "3/15/24",
        "15.3.2024",
        "2024年3月15日",
        "March 15th, 2024",
        "Friday, 15 Mar 2024",
        "15-Mar-24",
        "15. März 2024",
        "15 de marzo de 2024",
        "15 марта 2024 г.",
        "3/15/2024 12:00 AM",
        Cell("Fri", moment="2024-03-15"),
    ],
    ids=str,
)
def test_a_date_is_read_in_its_usual_forms(column, text):
    assert column(text, text).select("v1") == [datetime.fromisoformat("2024-03-15")] * 2


@pytest.mark.parametrize(
    ("other", "beside", "month", "is_doubted"),
    [
        ("25/02/2024", "x", 2, False),
        ("02/25/2024", "x", 1, False),
        ("03/04/2024", "12/31/2024", 1, False),
        ("03/04/2024", "7,5", 2, False),
        ("03/04/2024", "x", 2, True),
    ],
)
def test_an_ambiguous_date_is_settled_or_doubted(column, other, beside, month, is_doubted):
    found = column("01/02/2024", other, beside=beside)
    assert found.select("month(v1)")[0] == month
    assert bool(found.table.columns[1].doubt) == is_doubted
