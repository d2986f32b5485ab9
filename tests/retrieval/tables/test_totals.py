import random

import pytest

from retrieval.tables.cells import Cell
from tests.support.stored_tables import stored

# A row's label begins with = where it is worked out from others.
WORKED_OUT = {
    "a sum under a blank": "Desk|1|100;Chair|2|55;=Due||155",
    "two columns that agree": "a|3|20;b|4|70;=c|7|90",
    "a sum of round figures": "a|1200;b|800;c|500;=d|2500",
    "three round figures": "a|100;b|200;c|300;=d|600",
    "a rate that is not added": "a|120|3.5;b|87|2.1;c|45|4.0;=d|252|3.1",
    "rounded terms": "a|33.3;b|41.2;c|17.1;d|8.3;=e|100.0",
    "signed costs": "a|900;b|-400;=c|500;d|-150;=e|350;f|-70;=g|280",
    "unsigned costs": "a|900;b|400;=c|500;d|150;=e|350;f|70;=g|280",
    "a difference of subtotals": "a|5200;b|1350;=c|6550;d|2100;e|840;f|95;=g|3035;=h|3515",
    "income among costs": "a|8140;b|3025;=c|5115;d|210;e|1330;=f|3995",
    "a margin between terms": "a|9120;b|4075;=c|5045;d|55.3%;e|1510;=f|3535",
    "tax on a subtotal": "a|2|39.80;b|1|115.00;=c||154.80;d||30.96;=e||185.76",
    "a group of one": "a|1|412;b|1|77;=c||489;d|1|260;=e||260;f|1|31;g|1|95;=h||126;=i||875",
    "a total on top": "=a|1873;b|412;c|977;d|484",
    "a pivot table": "=a|489;b|412;c|77;=d|1386;e|260;f|1031;g|95;=h|1875",
    "a coincidence before a total": "a|10;b|20;c|30;d|47;=e|107",
    "a total and a mean": "a|412;b|77;c|261;d|1034;=e|1784;=f|446",
    "a balance sheet": "a|412;b|770;c|65;=d|1247;e|1000;f|247;=g|1247",
    "a summary at the end": "a|x|412;b|x|77;c|x|261;d|x|34;e|x|8;f|x|9;=g||673;=h||128;=i||801",
    "counting": "a|1;b|2;c|3",
    "tens": "a|10;b|20;c|30",
    "tens in ordinary rows": "a|red|10|7;b|blue|20|4;c|red|30|9;d|green|15|2",
    "columns in proportion": "a|1|25;b|2|50;c|3|75",
    "equal rows": "a|49.99;b|49.99;c|49.99;d|49.99",
    "a series": "a|89;b|144;c|233;d|377;e|610;f|987",
}


@pytest.mark.parametrize("case", WORKED_OUT)
def test_rows_that_are_worked_out_from_others_are_marked(tmp_path, case):
    rows = WORKED_OUT[case].split(";")
    header = ["Name", *"XYZ"[: rows[0].count("|")]]
    found = stored(tmp_path, header, *(row.lstrip("=") for row in rows))
    assert found.select("is_total") == [row[0] == "=" for row in rows]


@pytest.mark.parametrize(
    "rows",
    ["a|10;b|20;last|30", "a|1|412;b|2|77;c|1|260;last||794"],
    ids=["it may be chance", "it does not add up"],
)
def test_a_row_that_may_be_a_total_stays_data_and_is_named(tmp_path, rows):
    table = stored(tmp_path, "Name|X|Y", *rows.split(";")).table
    assert table.totals == 0
    assert f'Row {table.rows} ("last") may be a total' in table.doubt


def test_a_statement_that_subtracts_warns_against_adding_its_rows(tmp_path):
    for case, is_doubted in (("signed costs", False), ("unsigned costs", True)):
        table = stored(tmp_path, "Name|X", *WORKED_OUT[case].split(";")).table
        assert ("subtract" in table.doubt) == is_doubted


def test_a_total_on_top_that_could_be_a_difference_names_the_other_reading(tmp_path):
    table = stored(tmp_path, "Name|X", "in|1873", "rent|412", "pay|977", "left|484").table
    assert 'Row 4 ("left") may be a total' in table.doubt


def test_a_sure_total_settles_a_coincidence_among_its_rows(tmp_path):
    assert not stored(tmp_path, "Name|X", "a|100", "b|200", "c|300", "d|600").table.doubt


def formula(number):
    return Cell(str(number), str(number), is_total=True)


def test_a_formula_marks_a_total_whatever_its_result(tmp_path):
    found = stored(tmp_path, "Name|X", "a|1", "b|2", "c|4", ["most", formula(4)])
    assert found.select("t0", "is_total") == ["most"]


def test_a_running_balance_makes_no_totals(tmp_path):
    rows = [[f"day {n}", str(n), formula(100 + n * (n + 1) // 2)] for n in (1, 2, 3, 4)]
    assert stored(tmp_path, "Day|Paid|Balance", "start||100", *rows).table.totals == 0


@pytest.mark.parametrize("group", [4, 90])
def test_a_long_report_counts_each_amount_once(tmp_path, group):
    chance, rows, whole = random.Random(group), [], 0
    for region in range(900 // group):
        amounts = [chance.randrange(1, 90_000) for _ in range(group)]
        rows += [f"region {region}|shop|{amount}" for amount in amounts]
        rows.append(f"region {region}|all|{sum(amounts)}")
        whole += sum(amounts)
    found = stored(tmp_path, "Region|Shop|Paid", *rows, f"regions|all|{whole}")
    assert sum(found.select("v2", "NOT is_total")) == whole


@pytest.mark.parametrize(("count", "most"), [(40, 9), (250, 100), (5000, 1000)])
def test_chance_makes_no_total_in_ordinary_data(tmp_path, count, most):
    chance = random.Random(count)
    rows = [f"shop|{chance.randint(1, most)}|{chance.choice(['', 'late'])}" for _ in range(count)]
    assert stored(tmp_path, "Shop|Sold|Note", *rows).table.totals == 0
