import pytest

from retrieval.reading.formats.number_formats import cell, text
from retrieval.tables.cells import Cell

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "pattern", "shown", "unit"),
    [
        (1234.5, '#,##0.00 "kr"', "1,234.50 kr", "kr"),
        (-20, "[$CHF-807] 0;[Red]-[$CHF-807] 0", "-CHF 20", "CHF"),
        (5, "0.00\\ [$€-407]", "5.00 €", "€"),
        (5, "R$ 0", "R$ 5", "R$"),
        (5, "0 USD", "5 USD", "USD"),
        (5, '0.0 "m²"', "5.0 m²", "m²"),
        (5, 'General" kg"', "5 kg", "kg"),
        (-5, ACCOUNTING, "$(5.00)", "$"),
        (0, ACCOUNTING, "$-", "$"),
        (-5, "0;[Red]0", "-5", ""),
        (-5, '0 "Dr";0 "Cr"', "5 Cr", ""),
        (1, '"Yes";;"No"', "Yes", ""),
        (1.5, "# ?/?", "1 1/2", ""),
        (0.25, "?/8", "2/8", ""),
        (12345.6, "##0.0E+0", "12.3E+3", ""),
        (0.000099999, "0.0E+00", "1.0E-04", ""),
        (501, "00000", "00501", ""),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234", ""),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567", ""),
        (1234567890123451, "General", "1234567890123451", ""),
    ],
)
def test_a_number_shows_as_its_format_says_and_keeps_its_value(value, pattern, shown, unit):
    found = cell(float(value), pattern)
    assert (found.text, float(found.number), found.unit) == (shown, value, unit)


@pytest.mark.parametrize(
    ("value", "pattern", "expected"),
    [
        (0.1 + 0.2, "General", Cell("0.3", "0.3")),
        (2.675, "0.00", Cell("2.68", "2.675")),
        (4.6, "0", Cell("5 (stored as 4.6)", "4.6")),
        (1 / 30, "0%", Cell("3% (stored as 3.333…%)", "3.33333333333333", "%")),
        (1234567, '0.0,,"M€"', Cell("1.2M€ (stored as 1234567)", "1234567", "€")),
        (-1e-14, "0.00", Cell("0.00", "-1E-14")),
    ],
)
def test_the_stored_figure_is_added_only_where_the_shown_one_misleads(value, pattern, expected):
    assert cell(value, pattern) == expected


@pytest.mark.parametrize(
    ("value", "pattern", "expected"),
    [
        (45352, "d/m/yy", Cell("2024-03-01", moment="2024-03-01")),
        (45352, 'yyyy"年"m"月"d"日"', Cell("2024-03-01", moment="2024-03-01")),
        (45352, "mmm-yy", Cell("2024-03", moment="2024-03-01")),
        (45352.75, "m/d/yy h:mm AM/PM", Cell("2024-03-01 18:00", moment="2024-03-01T18:00:00")),
        (59, "d/m/yy", Cell("1900-02-28", moment="1900-02-28")),
        (8.5 / 24, "h:mm", Cell("08:30", "8.5", "h")),
        (1.5, "[h]:mm:ss", Cell("36:00:00", "36", "h")),
        (1e9, "d/m/yy", Cell("1000000000", "1000000000")),
    ],
)
def test_dates_are_iso_and_durations_are_hours(value, pattern, expected):
    assert cell(value, pattern) == expected


def test_days_may_count_from_1904():
    assert cell(0, "d/m/yy", from_1904=True).text == "1904-01-01"


def test_a_format_may_hide_a_value_or_add_to_a_text():
    assert (cell(5, ";;;"), text("Al", ";;;")) == (Cell(""), "")
    assert (text("Al", '"Dr "@'), text("Al", "0.00")) == ("Dr Al", "Al")
