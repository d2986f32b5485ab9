import re

import pytest

STATED = re.compile(r"\(sum\) of (.+?) is (.+?), its minimum (.+?) and its maximum (.+?)\.(?: |$)")


@pytest.fixture
def sums_of(text_of):
    def sums_of(*rows):
        text = text_of("\n".join(["sep=;", *rows]), "table.csv")
        return {name: tuple(figures) for name, *figures in STATED.findall(text)}

    return sums_of


def items(*cells):
    return [f"item {at};{cell}" for at, cell in enumerate(cells)]


@pytest.mark.parametrize(
    ("cells", "figures"),
    [
        (["10", "20", "30"], ("60", "10", "30")),
        (["0.1", "", "0.2"], ("0.3", "0.1", "0.2")),
        (["1,250", "3.5"], ("1253.5", "3.5", "1250")),
        (["1.250", "3,5"], ("1253,5", "3,5", "1250")),
        (["0.125", "1.250"], ("1.375", "0.125", "1.250")),
        (["1,000,000", "2,500"], ("1002500", "2500", "1000000")),
        (["1 250,50 €", "−3€"], ("1247,50 €", "-3 €", "1250,50 €")),
        (["1'250", "+7"], ("1257", "7", "1250")),
        (["-$5.00", "$-1.50", "$2"], ("-$4.50", "-$5.00", "$2")),
        (["9" * 35, "0.01"], ("9" * 35 + ".01", "0.01", "9" * 35)),
    ],
)
def test_a_column_of_numbers_is_added_up_exactly(sums_of, cells, figures):
    assert sums_of("Name;Paid", *items(*cells)) == {"Paid": figures}


@pytest.mark.parametrize(
    "cells",
    [
        ["1,250", "950"],
        ["1.250", "2.500"],
        ["1,250", "1.250"],
        ["1,5", "2.5"],
        ["12,34,567", "5"],
        ["$5", "€5"],
        ["$5", "5"],
        ["5", "(3)"],
        ["5", "--3"],
        ["5", "7", "n/a"],
        ["5", "1e3"],
        ["5%", "7%"],
        ["00501", "10001"],
        ["1.3.2024", "2.3.2024"],
        ["1999", "2024"],
        ["5", "9" * 5000],
        ["5", ""],
    ],
    ids=lambda cells: " ".join(cells)[:20],
)
def test_a_doubtful_column_gets_no_figure_and_its_neighbour_does(sums_of, cells):
    rows = items(*(f"{cell};4" for cell in cells))
    assert list(sums_of("Name;Value;Stock", *rows)) == ["Stock"]


def test_identifiers_and_the_numbers_of_rows_are_not_added_up(sums_of):
    header = "Line;Order no.;user_id;shopId;Zip;Year;Number of orders;Paid;Paid"
    rows = [f"{line}" + f";{value}" * 8 for line, value in enumerate([17, 40, 8], 1)]
    assert list(sums_of(header, *rows)) == ["Number of orders"]


@pytest.mark.parametrize("label", ["Total", "Grand total:", "Total sales", "Gesamtsumme", "合计"])
def test_a_tables_own_total_is_not_counted_twice(sums_of, label):
    rows = [*items("3;1.5", "4;2"), f"{label};7;"]
    assert sums_of("Name;Sold;Price", *rows) == {
        "Sold": ("7", "3", "4"),
        "Price": ("3.5", "1.5", "2"),
    }


def test_a_total_settles_an_ambiguous_format(sums_of):
    rows = [*items("1,250", "950"), "Total;2,200"]
    assert sums_of("Name;Sold", *rows) == {"Sold": ("2200", "950", "1250")}


@pytest.mark.parametrize(
    "rest",
    [
        ["Total;8"],
        ["Average;3.5"],
        ["Subtotal;7", "other;5"],
        [";7"],
        ["other;5", "Yhteensä;12"],
        ["other;1;200"],
        ["", "Costs;2024", "rent;9"],
    ],
    ids=" ".join,
)
def test_rows_that_may_be_no_data_leave_a_table_without_figures(sums_of, rest):
    assert sums_of("Name;Sold", *items("3", "4"), *rest) == {}


def test_a_long_and_wide_table_has_a_short_note_of_all_its_rows(sums_of):
    header = ";".join(["Name", *(f"Shop {n}" for n in range(100))])
    found = sums_of(header, *items(*[";".join(["0.1"] * 100)] * 300))
    assert found == {f"Shop {n}": ("30.0", "0.1", "0.1") for n in range(8)}


@pytest.fixture
def groups_of(text_of):
    def groups_of(labels, *last):
        rows = [f"item {at};{label};{at},50 €" for at, label in enumerate(labels)]
        text = text_of("\n".join(["sep=;", "Name;Region;Paid", *rows, *last]), "table.csv")
        return re.findall(r"\(sum\) of (\w+ by .*)", text)

    return groups_of


@pytest.mark.parametrize("last", [[], ["Total;;200,00 €"], ["item;North"]])
def test_a_column_of_a_few_labels_gives_each_its_sum(groups_of, last):
    assert groups_of(["North", "South"] * 10, *last) == [
        "Paid by Region: for North it is 95,00 €; for South it is 105,00 €."
    ]


@pytest.mark.parametrize("form", ["{}-03-09", "9.3.{}", "03/09/{}", "{}-03-09 12:30:00"])
def test_a_column_of_dates_gives_each_year_its_sum(groups_of, form):
    dates = [form.format(year) for year in (2023, 2024)] * 10
    assert groups_of(dates) == [
        "Paid by the year of Region: for 2023 it is 95,00 €; for 2024 it is 105,00 €."
    ]
    assert groups_of([*dates, "unknown"]) == []


@pytest.mark.parametrize(
    "labels",
    [
        ["North", "South"] * 9,
        ["North"] * 20,
        ["North", "", "South", ""] * 5,
        ["North", "north", "South"] * 7,
        list("abcdefghijklm") * 3,
        ["North", "South"] * 10 + ["Subtotal", "North"],
    ],
)
def test_doubtful_groups_get_no_sums(groups_of, labels):
    assert groups_of(labels) == []
