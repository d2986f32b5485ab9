import duckdb
import pytest

from retrieval.reading import read
from retrieval.reading.parts import END_OF_TABLE, Paragraph
from retrieval.tables import drafts, store, writing
from tests.support.stored_tables import stored


def test_the_reading_child_stores_a_files_tables(tmp_path):
    file, path = tmp_path / "sales.csv", tmp_path / "tables.zip"
    file.write_text('Shop;Paid\n"a ""b""\tc";0,10\nd\\;0,25\nd\\;1.000\n')
    list(read(file, tables=path))
    (table,) = store.catalogue(path)
    assert table.first_rows[0] == ('a "b" c', "0,10")
    assert table.columns[0].values == ("d\\", 'a "b" c')
    with store.opened(path, table) as connection:
        assert connection.execute("SELECT sum(v1)::TEXT FROM t").fetchone() == ("1000.35",)


def test_a_first_row_longer_than_the_sample_keeps_its_cells(tmp_path):
    file, path = tmp_path / "notes.csv", tmp_path / "tables.zip"
    file.write_text(f"Note,Paid\n{'x' * 100_000},4\nshort,7\n")
    list(read(file, tables=path))
    assert [column.type for column in store.catalogue(path)[0].columns] == ["text", "number"]


def test_a_file_without_a_table_stores_nothing(tmp_path):
    assert not stored(tmp_path, Paragraph("Words."), "one|row").path.exists()


def test_a_connection_reaches_no_other_file(tmp_path):
    found = stored(tmp_path, "Shop|Paid", "a|1")
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    with store.opened(found.path, found.table) as connection:
        with pytest.raises(duckdb.PermissionException):
            connection.execute(f"FROM read_csv('{other}')")
        with pytest.raises(duckdb.Error, match="locked"):
            connection.execute("SET enable_external_access = true")


def test_a_csv_for_programs_has_plain_values_with_units_and_totals(tmp_path):
    rows = ["15.3.2024|1.250,50 €|4 kg", "16.3.2024|99,25 €|7 lb", "|1.349,75 €"]
    found = stored(tmp_path, 'Day|Paid "net"|Mass', *rows)
    store.write_csv(found.path, found.table, tmp_path / "table.csv")
    paid = '"Paid ""net""'
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        f'Day,{paid}",Mass,Mass unit,{paid} in total rows",Mass in total rows,is_total',
        "2024-03-15,1250.50,4,kg,,,false",
        "2024-03-16,99.25,7,lb,,,false",
        ",,,,1349.75,,true",
    ]


def test_a_late_wider_row_and_a_huge_cell_are_stored(tmp_path):
    found = stored(tmp_path, "Shop|Paid", *["a|1"] * 16_000, f"b|2|{'é' * 900_000}")
    assert found.select("length(t2)", "t2 IS NOT NULL") == [900_000]


def test_what_exceeds_the_limits_stays_text_and_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_SMALL_TABLES", 1)
    wide = [[f"{letter}{n}" for n in range(drafts.MOST_COLUMNS + 1)] for letter in "xy"]
    found = stored(tmp_path, *wide, END_OF_TABLE, "Shop|Paid", "a|1")
    assert "first 1,000 of its 1,001 columns" in found.table.doubt
    assert "not stored: 1" in found.table.doubt
    assert "y1000" in found.text
    assert found.text.endswith("a | 1")
