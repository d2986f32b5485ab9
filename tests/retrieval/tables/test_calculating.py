from decimal import Decimal

import pytest

from retrieval.tables import store
from retrieval.tables.querying import language, running
from retrieval.tables.querying.language import QueryError
from tests.support.stored_tables import stored

INVOICE = (
    "Item|VAT|Net",
    "Paper|19%|€117.20",
    "Toner|19%|€38.45",
    "Book|7%|€12.90",
    "Total||€168.55",
)
LEDGER = ("Date|Debit|Credit", "2024-03-01|100.10|", "2024-03-02||40.00", "2024-04-03|5.25|1.00")


@pytest.fixture
def run(tmp_path):
    def run(rows, *select, where=()):
        found = stored(tmp_path, *rows)
        query = language.parse(found.table, {"select": list(select), "where": list(where)})
        return running.run(found.path, found.table, query)

    return run


def test_an_empty_cell_adds_nothing_and_keeps_its_row(run):
    result = run(LEDGER, "SUM(Debit - Credit)")
    assert result.figure == Decimal("64.35")
    assert "2. The other was counted as 0" in result.doubts[0]


def test_rows_that_lack_a_factor_are_reported(run):
    assert "2. They were passed over" in run(LEDGER, "SUM(Debit * Credit)").doubts[0]


def test_a_percentage_multiplies_as_a_fraction(run):
    assert run(INVOICE, "SUM(Net * VAT)").rows[1] == ["30.4765 €"]
    assert run(INVOICE, "Item", "VAT * Net").rows[1][-1] == "22.268 €"


def test_a_mass_times_a_price_is_no_mass(run):
    assert run(("Item|Mass|Price", "a|5 kg|3", "b|7 kg|11"), "SUM(Mass * Price)").rows[1] == ["92"]


def test_columns_of_different_currencies_are_not_added(run):
    with pytest.raises(QueryError, match="different currencies"):
        run(("Item|A|B", "a|$5|€3", "b|$7|€11"), "SUM(A + B)")


@pytest.mark.parametrize("units", [("kg", "pcs"), ("eur", "usd"), ("Euro", "US Dollar")])
def test_a_column_of_units_keeps_rows_apart_however_it_spells_them(run, units):
    result = run(("Item|N|Unit", f"a|5|{units[0]}", f"b|7|{units[1]}"), "SUM(N)")
    assert result.rows[1:] == [["7", units[1]], ["5", units[0]]]


def test_amounts_that_were_converted_are_added(run):
    assert run(("Item|Cost (USD)|Paid in", "a|5|EUR", "b|7|GBP"), "SUM(Cost (USD))").figure == 12


def test_a_total_is_no_item_for_being_the_only_large_row(run):
    assert run(INVOICE, "COUNT(*)", where=["Net > 150"]).figure == 0


def test_a_list_names_the_totals_in_it(run):
    assert "Total, €168.55" in run(INVOICE, "Item", where=["Net > 100"]).notes[0]


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("MONTH(Date) = 'March'", 2),
        ("MONTH(Date) > 'März'", 1),
        ("QUARTER(Date) = 'Q2'", 1),
        ("WEEKDAY(Date) >= 'Friday'", 2),
    ],
)
def test_a_period_may_be_given_by_its_name(run, condition, count):
    assert run(LEDGER, "COUNT(*)", where=[condition]).figure == count


def test_an_unknown_period_is_no_empty_result(run):
    with pytest.raises(QueryError, match="“spring” is no month"):
        run(LEDGER, "COUNT(*)", where=["MONTH(Date) = 'spring'"])


def test_a_share_on_the_wrong_scale_gets_an_objection_though_rows_match(run):
    assert "15% is 15" in run(INVOICE, "COUNT(*)", where=["VAT > 0.15"]).objection
    assert run(INVOICE, "COUNT(*)", where=["VAT > 15"]).doubts == []
    shares = ("Item|Share", "a|0.08", "b|0.5")
    assert "10% is 0.1" in run(shares, "COUNT(*)", where=["Share < 10"]).objection


def test_a_product_with_too_many_places_is_rounded_and_says_so(run):
    result = run(("Item|A", "a|0.00000000000000005551115", "b|1200.5"), "SUM(A * A)")
    assert result.figure == Decimal("1441200.25")
    assert "rounded to 10" in result.doubts[0]


def test_a_quotient_shows_no_digits_that_floating_point_made_up(run):
    result = run(("Item|A|B", "a|7000000000000.7|0.07", "b|1|1"), "MAX(A / B)")
    assert result.figure == 100_000_000_000_010


def test_names_keep_what_tells_them_apart(tmp_path):
    question = "How satisfied were you with each of these parts of our service this year?"
    header = f"Town|Age <18|Age >18|{question} Price|{question} Speed"
    _, young, old, price, speed = language.names(stored(tmp_path, header, "a|1|2|3|4").table)
    assert (young, old, price[-5:], speed[-5:]) == ("Age ＜18", "Age ＞18", "Price", "Speed")


def test_a_program_is_told_that_numbers_are_percentages(tmp_path):
    found = stored(tmp_path, "Item|VAT", "a|19%", "b|7%")
    store.write_csv(found.path, found.table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[:2] == ["Item,VAT,VAT unit", "a,19,%"]


def test_a_schedule_that_rises_evenly_has_no_totals(tmp_path):
    rows = [f"{2020 + n}|{n * 12000 / 7:.2f}|{12000 - n * 12000 / 7:.2f}" for n in range(1, 8)]
    assert stored(tmp_path, "Year|Written off|Left", *rows).table.totals == 0


def test_a_payment_of_two_invoices_is_counted_and_named(run):
    amounts = ["1234.56", "789.12", "2023.68", "455.10", "95.15"]
    rows = [f"2024-01-1{n}|{'abcde'[n]}|{amount}" for n, amount in enumerate(amounts)]
    result = run(("Date|Text|Amount", *rows), "SUM(Amount)")
    assert result.figure == Decimal("4597.61")
    assert "may be a total" in result.doubts[0]


def test_a_median_has_more_digits_than_a_float(run):
    result = run(("Item|A", "a|42645086923940.321", "b|42645086923940.328"), "MEDIAN(A)")
    assert result.figure == Decimal("42645086923940.3245")
