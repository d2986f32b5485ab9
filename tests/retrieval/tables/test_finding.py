import pytest

from retrieval.reading.parts import Heading, Page, Row
from tests.support.stored_tables import stored

SALES = ["Item|Sold", "Seal|12", "Pump|31", "Hose|7"]
STAFF = ["Name|Team|Days", "Ana|Sales|3", "Bo|Legal|14"]


@pytest.mark.parametrize(
    "above",
    [
        ["Staff"],
        ["Staff|<|<", "^|^|^", ""],
        ["Holder|Example Ltd", "Balance|1000", ""],
        ["Exported:|3 May 2024", "By:|Ana"],
        ["Staff", "", "Office|Leeds", "Kept by|Ana", "State|Draft", ""],
    ],
    ids=str,
)
def test_lines_above_a_header_are_text(tmp_path, above):
    found = stored(tmp_path, *above, *STAFF)
    assert (found.names, found.table.rows) == ([["Name", "Team", "Days"]], 2)
    assert all(cell in found.text for line in above for cell in line.split("|") if len(cell) > 1)


@pytest.mark.parametrize("notes", [["", "Counted in May"], ["Source: the shop", "* Estimate"]])
def test_notes_under_a_table_are_text(tmp_path, notes):
    found = stored(tmp_path, *SALES, *notes)
    assert found.table.rows == 3
    assert found.text.endswith(f"\n\n{notes[-1]}")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["Item|2024|<|2025|<", "^|Q1|Q2|Q1|Q2"], "Item,2024 Q1,2024 Q2,2025 Q1,2025 Q2"),
        (["|2024||2025|", "Item|Q1|Q2|Q1|Q2"], "Item,2024 Q1,2024 Q2,2025 Q1,2025 Q2"),
        (["|Sold|<|<|<", "Item|A|B|C|D"], "Item,Sold A,Sold B,Sold C,Sold D"),
        (["Item|A|B|C|D", "|kg|$||%"], "Item,A (kg),B ($),C,D (%)"),
        (["|2021|2022|2023|2024"], "Column 1,2021,2022,2023,2024"),
        (["Size|10|20|30|40"], "Size,10,20,30,40"),
        (["Item|A|a||A"], "Item,A,a (2),Column 4,A (3)"),
        ([], "Column 1,Column 2,Column 3,Column 4,Column 5"),
    ],
)
def test_a_header_gives_each_column_one_name(tmp_path, header, names):
    found = stored(tmp_path, *header, "Seal|4|19|7|2", "Pump|8|3|11|5")
    assert (found.names, found.table.rows) == ([names.split(",")], 2)


def test_a_first_row_of_placeholders_is_data(tmp_path):
    assert stored(tmp_path, "Item|A|B", "Seal|n/a|n/a", "Pump|8|3", "Hose|1|9").table.rows == 3


@pytest.mark.parametrize("between", [[""], ["", "Staff", ""], ["Staff"]])
def test_stacked_tables_are_told_apart(tmp_path, between):
    found = stored(tmp_path, Heading("May", 1), *SALES, *between, *STAFF)
    assert found.names == [["Item", "Sold"], ["Name", "Team", "Days"]]
    assert found.tables[1].name == ("May > Staff" if any(between) else "May")
    assert "Name | Team | Days\nAna | Sales | 3" in found.text


def test_tables_of_one_header_keep_their_titles(tmp_path):
    found = stored(tmp_path, "North", *SALES, "", "South", *SALES)
    assert [(table.name, table.rows) for table in found.tables] == [("North", 3), ("South", 3)]


def test_two_bare_lists_are_two_tables_and_both_say_that_it_is_unclear(tmp_path):
    found = stored(tmp_path, "Item|Income", "Fees|2500", "Grants|1000", "", "Rent|800", "Power|120")
    assert [(table.rows, bool(table.doubt)) for table in found.tables] == [(2, True)] * 2


@pytest.mark.parametrize("titles", [[], ["Sales|||Staff"], ["May|<|<|<|<|<", ""]])
def test_tables_side_by_side_are_told_apart(tmp_path, titles):
    rows = [f"{left}||{right}" for left, right in zip(SALES, [*STAFF, ""], strict=True)]
    found = stored(tmp_path, *titles, *rows)
    assert found.names == [["Item", "Sold"], ["Name", "Team", "Days"]]
    assert [table.rows for table in found.tables] == [3, 2]


def test_an_empty_column_between_figures_divides_nothing(tmp_path):
    found = stored(tmp_path, "Item|Plan||Sold|Left", "Seal|9||4|5", "Pump|7||1|6")
    assert found.names == [["Item", "Plan", "Sold", "Left"]]


def test_a_table_goes_on_after_gaps_and_on_further_pages(tmp_path):
    found = stored(tmp_path, Page(1), *STAFF, "", "Cy|Legal|6", Page(2), STAFF[0], "Di|Sales|1")
    assert found.select("t0") == ["Ana", "Bo", "Cy", "Di"]
    assert (found.table.page, found.text.count("Name")) == (1, 1)


@pytest.mark.parametrize("pages", [[], [Page(1)]])
def test_a_row_of_words_that_equals_the_header_is_data(tmp_path, pages):
    found = stored(tmp_path, *pages, "Yes|No", "Maybe|Never", "Yes|No", "Often|Seldom")
    assert found.select("t0") == ["Maybe", "Yes", "Often"]
    assert found.text.count("Yes | No") == 2


@pytest.mark.parametrize("gap", [[], [""]])
def test_a_header_that_recurs_over_numbers_is_text_but_no_data(tmp_path, gap):
    found = stored(tmp_path, *SALES, *gap, SALES[0], "Tap|5")
    assert found.select("v1") == [12, 31, 7, 5]
    assert found.text.count("Item | Sold") == 2


def test_a_new_page_loses_its_header_only_once_and_at_the_top(tmp_path):
    rows = ["Yes|No", "Maybe|Never", Page(2), "Yes|No", "Yes|No", Page(3), "Often|Seldom", "Yes|No"]
    assert stored(tmp_path, Page(1), *rows).select("t0") == ["Maybe", "Yes", "Often", "Yes"]


def test_section_rows_become_a_column(tmp_path):
    rows = ["Income", "Fees|2510", "Grants|1075", "All|3585", "", "Costs", "Rent|815", "Power|120"]
    found = stored(tmp_path, "Item|Amount", *rows, "All|935", "Left|2650")
    assert found.select("t2") == [*["Income"] * 3, *["Costs"] * 3, None]
    assert found.select("t0", "NOT is_total") == ["Fees", "Grants", "Rent", "Power"]
    assert "\nCosts\nRent | 815" in found.text


def test_a_label_written_once_for_its_group_holds_for_all_its_rows(tmp_path):
    found = stored(tmp_path, "Region|Shop|Sold", "North|a|4", "|b|19", "South|c|8", "|d|3")
    assert found.select("t0") == ["North", "North", "South", "South"]
    assert "repeat the label" in found.table.columns[0].doubt


def test_a_row_with_only_its_name_is_data(tmp_path):
    assert stored(tmp_path, *STAFF, "Cy", "Di|Sales|1", "Ed").table.rows == 5


def test_a_merged_label_is_repeated_and_a_merged_figure_counts_once(tmp_path):
    found = stored(
        tmp_path, "Team|Year|Rent|Power", "Sales|2024|700|30", "^|^|^|45", "Law|2025|9|<"
    )
    assert found.text.splitlines()[2:] == [
        "Sales | 2024 | (merged with above) | 45",
        "Law | 2025 | 9 | (merged with left)",
    ]
    assert found.select("[v1, v2, v3]") == [[2024, 700, 30], [2024, None, 45], [2025, 9, None]]


def test_rows_keep_their_numbers_in_the_sheet(tmp_path):
    rows = [Row(line.split("|"), number=at) for at, line in zip((3, 4, 9), STAFF, strict=True)]
    assert stored(tmp_path, *rows).select("row") == [4, 9]
