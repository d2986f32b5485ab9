import re
from decimal import Decimal

import openpyxl
import pytest

from retrieval.reading import LIMITS
from retrieval.reading.formats import read_parts
from retrieval.reading.outline import outline
from retrieval.reading.parts import Source
from retrieval.tables import joining, store
from retrieval.tables.querying import language, mentions, running
from retrieval.tables.querying.language import QueryError

SALES = """\
Date,Customer,Region,Qty,Price
2023-12-31,Acme SA,West,1,0.10
2024-01-01,Borvik,East,2,0.20
2024-03-31 23:30,ACME SA,West,3,0.70
2024-04-01,O'Neill & Söhne,,4,10.05
2025-01-01,Borvik,East,4,3.00
"""
INVOICE = """\
Item,Note,Amount
Paper,A4,117.20
Toner,black,38.45
Pens,blue,12.90
Total,,168.55
"""


@pytest.fixture
def stored(tmp_path):
    def stored(text):
        path, tables = tmp_path / "table.csv", tmp_path / "tables"
        path.write_text(text)
        source = Source(path, path.name, LIMITS, None, lambda _: None, read_parts)
        list(outline(read_parts(source), tables))
        return tables, store.catalogue(tables)[0]

    return stored


@pytest.fixture
def run(stored):
    def run(text, *select, where=(), **rest):
        path, table = stored(text)
        filled = {"select": list(select), "where": list(where), **rest}
        fields = language.fields(table, range(len(table.columns)))
        for key in ("select", "where"):  # The schema admits whatever these tests ask.
            assert all(re.match(fields[key]["items"]["pattern"], each) for each in filled[key])
        return running.run(path, table, language.parse(table, filled))

    return run


@pytest.mark.parametrize(
    ("term", "figure"),
    [
        ("SUM(Price)", "14.05"),
        ("SUM(Qty * Price)", "54.8"),
        ("SUM(price)", "14.05"),
        ("AVG(Price)", "2.81"),
        ("MEDIAN(Qty)", "3"),
        ("MIN(Price)", "0.1"),
        ("MAX(Price / Qty)", "2.5125"),
        ("COUNT(*)", "5"),
        ("COUNT(Region)", "4"),
        ("COUNT(DISTINCT Customer)", "3"),
    ],
)
def test_aggregates_are_exact(run, term, figure):
    result = run(SALES, term)
    assert (result.rows[1], result.figure) == ([figure], Decimal(figure))
    assert result.doubts == []


def test_a_sum_has_more_digits_than_a_float(run):
    rows = "".join(f"a{n},9999999999999.99\n" for n in range(1001))
    assert run(f"Name,Amount\n{rows}", "SUM(Amount)").rows[1] == ["10009999999999989.99"]


def test_a_median_may_lie_between_two_values(run):
    assert run("Name,N\na,1\nb,2\n", "MEDIAN(N)").figure == Decimal("1.5")


@pytest.mark.parametrize(
    ("where", "count"),
    [
        (["Date = '2024'"], 3),
        (["Date = '2024-Q1'"], 2),
        (["Date = '2024-03-31'"], 1),
        (["Date <= '2024-03'"], 3),
        (["Date > '2024'"], 1),
        (["YEAR(Date) = 2024", "MONTH(Date) != 4"], 2),
        (["Customer = 'acme sa'"], 2),
        (["Customer = 'O''Neill & Söhne'"], 1),
        (["Customer = 'Borvik'", "Customer = 'Acme SA'"], 4),
        (["Customer LIKE '%vik%'"], 2),
        (["Region != 'West'"], 3),
        (["Region IS NULL"], 1),
        (["Qty >= 2", "Qty < 4"], 2),
        (["Price = 0.7"], 1),
        (["Customer = 'x'') OR (''1''=''1'"], 0),
    ],
)
def test_filters(run, where, count):
    result = run(SALES, "COUNT(*)", where=where)
    assert (result.figure, result.matched, len(result.used) - 1) == (count, count, count)


def test_what_stands_beside_an_aggregate_groups_it(run):
    result = run(SALES, "Customer", order_by="SUM(Qty) DESC", limit=1)
    assert result.rows == [["Customer", "SUM(Qty)"], ["Borvik", "6"]]
    assert "GROUP BY Customer ORDER BY SUM(Qty) DESC LIMIT 1" in str(result.query)


def test_periods_come_in_their_order(run):
    rows = run(SALES, "QUARTER(Date)", "SUM(Qty)").rows[1:]
    assert rows == [["2023-Q4", "1"], ["2024-Q1", "5"], ["2024-Q2", "4"], ["2025-Q1", "4"]]


def test_groups_are_filtered_by_their_figure(run):
    assert run(SALES, "Customer", where=["SUM(Qty) > 4"]).rows[1:] == [["Borvik", "6"]]


def test_a_limit_keeps_a_tie(run):
    result = run(SALES, "Customer", order_by="Qty DESC", limit=1)
    assert [row[1] for row in result.rows[1:]] == ["O'Neill & Söhne", "Borvik"]
    assert any("tie" in note for note in result.notes)


def test_a_long_list_says_that_it_is_cut(run):
    result = run("Name,N\n" + "".join(f"a{n},7\n" for n in range(80)), "Name")
    assert (len(result.rows) - 1, result.has_more, result.matched) == (running.MOST_ROWS, True, 80)


def test_a_total_row_is_not_counted_twice(run):
    result = run(INVOICE, "SUM(Amount)")
    assert (result.figure, result.matched, result.doubts) == (Decimal("168.55"), 3, [])
    assert "Total, 168.55" in result.notes[0]
    assert run(INVOICE, "Item", order_by="Amount DESC", limit=1).rows[1][0] == "Paper"


def test_a_total_row_can_be_asked_for(run):
    assert run(INVOICE, "SUM(Amount)", where=["Item = 'Total'"]).figure == Decimal("168.55")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Item,Cost\na,€5\nb,$7\nc,€1.50\n", [["7 $"], ["6.5 €"]]),
        ("Item,Cost,Cur\na,5,EUR\nb,7,USD\nc,1.50,EUR\n", [["7", "USD"], ["6.5", "EUR"]]),
        ("Item,Cost,Unit\na,5,kg\nb,7,lb\nc,1.50,kg\n", [["7", "lb"], ["6.5", "kg"]]),
    ],
)
def test_currencies_and_units_are_not_added(run, text, rows):
    result = run(text, "SUM(Cost)")
    assert sorted(result.rows[1:], reverse=True) == rows
    assert result.figure is None
    assert "different currencies or units" in result.doubts[0]
    assert "numbers alone" in run(text, "Item", order_by="Cost DESC", limit=1).doubts[0]
    assert run(text, "SUM(Cost)", where=["Item != 'b'"]).doubts == []


def test_cells_that_are_no_numbers_are_reported(run):
    text = "Item,Cost\n" + "".join(f"a{n},{n * n + 1003}\n" for n in range(9)) + "z,n/a\n"
    result = run(text, "SUM(Cost)")
    assert result.figure == 9231
    assert "1, such as “n/a”" in result.doubts[0]


@pytest.mark.parametrize(
    ("condition", "count", "doubt"),
    [
        ("Customer = 'Sohne'", 1, "taken to mean “O'Neill & Söhne”"),
        ("Customer = 'West'", 2, "taken to mean the column Region"),
        ("Region = 'North'", 0, "Its values include"),
        ("Customer = 'Bor'", 0, "No Customer is “Bor”"),
        ("Qty > 50", 0, "run from 1 to 4"),
    ],
)
def test_a_value_that_the_column_lacks_is_reported(run, condition, count, doubt):
    result = run(SALES, "COUNT(*)", where=[condition])
    assert result.figure == count
    assert doubt in result.doubts[0]


@pytest.mark.parametrize(
    ("filled", "cause"),
    [
        ({"select": ["SUM(Customer)"]}, "Customer holds values that are not numbers"),
        ({"select": ["SUM(Profit)"]}, "no column “SUM(Profit)”"),
        ({"select": ["*"], "where": ["Date > 'soon'"]}, "“soon” is no date"),
        ({"select": ["*"], "where": ["1 = 1; DROP TABLE t"]}, "compares no column"),
        ({"select": "SELECT 1"}, "not in the form"),
    ],
)
def test_a_query_that_cannot_be_answered_names_the_cause(stored, filled, cause):
    path, table = stored(SALES)
    with pytest.raises(QueryError, match=re.escape(cause)):
        running.run(path, table, language.parse(table, filled))


def test_a_name_is_only_a_name(run):
    text = 'Who,"a = b","SUM(x) ""$p0"" - y"\nAda,2,3\nBob,5,40\n'
    assert run(text, "SUM(SUM(x) $p0 - y)", where=["a = b > 2"]).figure == 40


def test_likely_slips_get_an_objection(run):
    many = "Region,Sales,Share\n" + "".join(f"r{n % 2},{n * n},0.{n}\n" for n in range(11, 40))
    assert "SUM(Sales)" in run(many, "Region", order_by="Sales DESC", limit=1).objection
    assert (
        "alphabetically"
        in run(many, "Region", "MIN(Sales)", order_by="Region ASC", limit=1).objection
    )
    assert "itself" in run(many, "Sales", "COUNT(*)", order_by="Sales DESC", limit=1).objection
    assert "that filter" in run(many, "*", where=["Sales IS NULL"], order_by="Sales ASC").objection
    assert "nearly every row" in run(many, "COUNT(*)", "Sales").objection
    assert "lists 29 rows" in run(many, "Sales").objection
    assert "counts rows" in run(many, "COUNT(Sales)").objection
    assert "8% is 0.08" in run(many, "COUNT(*)", where=["Share > 8"]).objection
    assert run(many, "Region", order_by="SUM(Sales) DESC", limit=1).objection == ""


def test_cells_that_a_message_names_are_found(stored):
    path, table = stored(SALES)
    assert mentions.find(path, table, "borvik在East买了多少?") == [(1, "Borvik"), (2, "East")]
    assert mentions.find(path, table, "And in the least western one?") == []


def test_dollars_of_two_countries_are_not_added(run):
    rows = run("Item,Cost,Currency\na,$5,USD\nb,$70,CAD\nc,$1,USD\n", "SUM(Cost)").rows[1:]
    assert rows == [["70 $", "CAD"], ["6 $", "USD"]]


def test_a_name_is_found_within_cells(stored):
    path, table = stored("Car,Doors\n" + "".join(f"ford m{n},4\n" for n in range(70)))
    assert mentions.find_within(path, table, "How many Fords have four Doors?") == [(0, "ford")]
    assert mentions.find_within(path, table, "Can we afford a Fiat?") == []


def test_a_figure_does_not_group_its_own_sum(run):
    assert run(SALES, "SUM(Qty)", "Qty", order_by="Qty DESC", limit=1).figure == 14


def test_an_extreme_is_given_with_its_row_and_is_not_guessed(run):
    assert "Customer: O'Neill" in run(SALES, "MAX(Price)").notes[0]
    guessed = run(SALES, "Customer", where=["Price = 3"], order_by="Price DESC", limit=1)
    assert guessed.rows[1][-1] == "10.05"


def test_sheets_with_the_same_columns_are_one_table(tmp_path):
    book, header = openpyxl.Workbook(), ["Item", "Kind", "Shop", "Day", "Cost"]
    for name, rows in {
        "Jan": [header, ["a", "x", "s", "d", 1.5], ["b", "x", "s", "d", 20]],
        "Ann's": [
            ["Item", "Cost", "Tax", *header[1:4]],
            ["c", 300.25, 7, *"ysd"],
            ["d", 4, 2, *"ysd"],
        ],
        "Staff": [["Item", "Age"], ["e", 31], ["f", 47]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    source = Source(path, path.name, LIMITS, None, lambda _: None, read_parts)
    list(outline(read_parts(source), tables := tmp_path / "tables"))
    table, staff = joining.joined(store.catalogue(tables))

    def ask(select, *where):
        filled = {"select": [select], "where": list(where)}
        return running.run(tables, table, language.parse(table, filled))

    assert (staff.name, ask("SUM(Tax)").figure) == ("Staff", 9)
    assert ask("SUM(Cost)").figure == Decimal("325.75")
    assert "“Jan”, “Ann's”" in ask("SUM(Cost)").doubts[0]
    alone = ask("SUM(Cost)", "Sheet = 'Jan'")
    assert (alone.figure, alone.doubts) == (Decimal("21.5"), [])
